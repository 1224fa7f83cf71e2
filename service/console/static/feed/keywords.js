// A keyword on the page, and the parts that a score splits into.

import { h, percent } from "../dom.js";
import { mute } from "./view.js";

const HUES = [90, 255, 358, 155, 305, 50, 200];

/** Each article that was read has its own highlighter, which its keywords keep in the feed. */
export const hueOf = (history, id) =>
  HUES[Math.max(history.findIndex((article) => article.id === id), 0) % HUES.length];

/** Clicking it mutes it, and pointing at it lights the same word everywhere. */
export function keyword(word, hue, { weight } = {}) {
  const light = (on) => () => {
    for (const other of document.querySelectorAll(".keyword")) {
      other.classList.toggle("lit", on && other.dataset.word === word.toLowerCase());
    }
  };
  return h(
    "button",
    {
      class: "keyword",
      "data-word": word.toLowerCase(),
      "data-figure": weight === undefined ? null : percent(weight),
      title: `Mute “${word}”`,
      "--hue": hue,
      "--weight": weight,
      onclick: () => mute(word),
      onpointerenter: light(true),
      onpointerleave: light(false),
      onfocus: light(true),
      onblur: light(false),
    },
    h("bdi", {}, word),
  );
}

/** "Comets" and "comet’s" are one word. */
export const stem = (word) => word.normalize("NFKC").toLowerCase().replace(/(?<=.)['’]?s$/, "");

/** Largest first. A word that several articles gave is one part, and so is a whole article. */
export function parts(contributions, history) {
  const merged = new Map();
  for (const { word, article_id: id, value } of contributions) {
    const key = word === null ? `article ${id}` : `word ${stem(word)}`;
    if (!merged.has(key)) {
      const title = history.find((article) => article.id === id)?.title ?? id;
      merged.set(key, { word, id, title, hue: hueOf(history, id), value: 0 });
    }
    merged.get(key).value += value;
  }
  return [...merged.values()].sort((a, b) => b.value - a.value);
}
