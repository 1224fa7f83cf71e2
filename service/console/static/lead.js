// The top of the page: the feed's reasons in one sentence, the muted words, and the cost.

import { byId, count, fill, h, percent } from "./dom.js";
import { keyword, parts } from "./keywords.js";
import { unmute } from "./view.js";

export function showLead(answer) {
  const [headline, standfirst] = sentences(answer);
  fill(byId("headline"), headline);
  fill(byId("standfirst"), standfirst);
  fill(byId("strip"), figures(answer.cost));
}

export function showMuted(words) {
  const chip = (word) =>
    h(
      "button",
      { class: "muted", "aria-label": `Unmute ${word}`, onclick: () => unmute(word) },
      h("s", { dir: "auto" }, word),
      " ×",
    );
  fill(byId("muted"), words.length > 0 && h("span", { class: "faint" }, "Muted"), words.map(chip));
}

function sentences({ items, history, encoder }) {
  const words = leading(parts(items.flatMap((item) => item.contributions), history));
  if (words.length) {
    const names = new Intl.ListFormat("en-GB").formatToParts(words.map((_, index) => `${index}`));
    const named = names.map(({ type, value }) =>
      type === "element" ? keyword(words[value].word, words[value].hue) : value,
    );
    return [
      ["Because you read ", named, "."],
      "The model keeps a few words of each article that you read. Click a word to mute it, or a headline to read it.",
    ];
  }
  if (history.length && encoder === "pooled") {
    return [
      `Recommended from ${count(history.length, "whole article")}.`,
      "The pooled encoder weighs each article as one vector. It is cheaper, and has no keywords.",
    ];
  }
  return [
    items.length ? "Read an article, and see its keywords." : "There is nothing to recommend.",
    items.length
      ? "Until then, the feed is what is trending and what is fresh."
      : "Every article is read, muted or not yet added.",
  ];
}

/** The three words that add most to the feed, from different articles where there are enough. */
function leading(all) {
  const words = all.filter(({ word }) => word !== null);
  const firsts = words.filter((part) => words.find(({ id }) => id === part.id) === part);
  return [...new Set([...firsts.filter(({ value }) => value > 0), ...words])].slice(0, 3);
}

function figures({ ms, tokens, kept_tokens: kept, flops, ungated_flops: ungated }) {
  const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
  const figure = (name, value, unit, title) =>
    h("div", { title }, h("dt", {}, name), h("dd", {}, value, unit && h("small", {}, ` ${unit}`)));
  const spent = `${compact(flops)} FLOPs, against ${compact(ungated)} to read every token`;
  return [
    figure("Time", ms.toFixed(1), "ms", "Inside the service, to rank and to explain"),
    figure("Tokens kept", tokens ? kept : "–", tokens > 0 && `of ${tokens.toLocaleString("en")}`),
    figure("FLOPs saved", tokens ? percent(1 - flops / ungated) : "–", null, spent),
  ];
}
