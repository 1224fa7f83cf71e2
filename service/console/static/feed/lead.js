// The top of the page: the feed's reasons in one sentence, the muted words, and the cost.

import { button, byId, count, fill, h, percent } from "../dom.js";
import { keyword, parts } from "./keywords.js";
import { unmute } from "./view.js";

const BOXES = {
  most_read: ["What everyone is reading.", "The usual most-read box. It counts recent readers, and knows nothing of your taste."],
  newest: ["The latest articles.", "The usual box of latest news. It goes by the date, and knows nothing of your taste."],
};
const WEIGHED = {
  feed: "The feed weighs your keywords with what is new and widely read.",
  relevance: "Relevance goes by your keywords alone, and ignores age and readers.",
};

export function showLead(answer, { ranker }) {
  const [headline, standfirst] = (answer.items.length && BOXES[ranker]) || sentences(answer, ranker);
  fill(byId("headline"), headline);
  fill(byId("standfirst"), standfirst);
  fill(byId("strip"), figures(answer.cost));
}

export function showMuted(words) {
  const chip = (word) => button([h("s", { dir: "auto" }, word), " ×"], () => unmute(word), { class: "muted", "aria-label": `Unmute ${word}` });
  fill(byId("muted"), words.length > 0 && h("span", { class: "faint" }, "Muted"), words.map(chip));
}

function sentences({ items, history, encoder }, ranker) {
  const gains = items.flatMap((item) => item.contributions).map(gain);
  const words = leading(parts(gains, history));
  if (words.length) {
    const names = new Intl.ListFormat("en-GB").formatToParts(words.map((_, index) => `${index}`));
    const named = names.map(({ type, value }) =>
      type === "element" ? keyword(words[value].word, words[value].hue) : value,
    );
    return [
      ["Because you read ", named, "."],
      `${WEIGHED[ranker]} Click a word to mute it, or a headline to read it.`,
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
      ? "Until then, the feed is what is new and what others are reading."
      : "Every article is read, muted or not yet added.",
  ];
}

/** Squared, so that a word which explains one article beats one that nudges them all. */
const gain = (part) => ({ ...part, value: Math.max(part.value, 0) ** 2 });

/** The three words that add most to the feed, from different articles where there are enough. */
function leading(all) {
  const words = all.filter(({ word }) => word !== null);
  const firsts = words.filter((part) => words.find(({ id }) => id === part.id) === part);
  return [...new Set([...firsts, ...words])].slice(0, 3);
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
