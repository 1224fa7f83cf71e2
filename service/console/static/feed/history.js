// The reading history, with the gate's keywords highlighted where they stand.

import { known } from "../articles/lookup.js";
import { button, byId, count, fill, h, link } from "../dom.js";
import { hueOf, keyword, stem } from "./keywords.js";
import { change, forget } from "./view.js";

const SHOWN_OF_ABSTRACT = 170;

export function showHistory({ history, unknown_ids: unknown }, view) {
  const picked = view.read.filter((id) => !unknown.includes(id)).length;
  const entries = history.map((entry, index) => {
    const article = { ...known.get(entry.id), ...entry };
    return card(article, hueOf(history, entry.id), index >= history.length - picked);
  });
  const leave = button("Leave", () => change({ reader: null }), { class: "quiet" });
  fill(
    byId("history"),
    view.reader &&
      h("p", { class: "reader" }, h("span", {}, "Reader ", h("bdi", {}, view.reader)), leave),
    entries.length
      ? h("ol", {}, entries.reverse())
      : h("p", { class: "empty" }, "Nothing has been read. Click any headline."),
    unknown.length > 0 &&
      h("p", { class: "empty" }, `Skipped ${count(unknown.length, "unknown id")}: ${unknown.join(", ")}`),
  );
}

function card(article, hue, removable) {
  const loose = new Set(article.keywords); // those that are not found in the text are listed below it
  const mark = (found) => {
    loose.delete(found);
    return keyword(found.word, hue, found);
  };
  const [category, title, abstract] = ["category", "title", "abstract"].map((name) => highlighted(article, name, mark));
  return h(
    "li",
    { class: "read", "--hue": hue },
    h("p", { class: "kicker" }, h("span", { class: "category" }, category), link(article)),
    removable && button("×", () => forget(article.id), { class: "remove", "aria-label": `Remove ${article.title}` }),
    h("h3", { dir: "auto" }, title),
    article.abstract && h("p", { class: "abstract", dir: "auto" }, abstract),
    loose.size > 0 &&
      h("p", { class: "chips" }, merged(loose).map((found) => keyword(found.word, hue, found))),
  );
}

const merged = (keywords) =>
  [...Map.groupBy(keywords, ({ word }) => stem(word)).values()].map((same) => ({
    word: same[0].word,
    weight: same.reduce((sum, { weight }) => sum + weight, 0),
  }));

/** One field's text, in which each keyword that stands in its place is what `mark` makes of it. */
export function highlighted(article, field, mark) {
  const points = [...(article[field] ?? "")]; // offsets count code points, not UTF-16 units
  const text = (start, end) => points.slice(start, end).join("");
  const here = article.keywords.filter((found) => found.field === field);
  const pieces = [];
  let done = 0;
  for (const found of here.sort((a, b) => a.start - b.start)) {
    if (found.start < done || text(found.start, found.end) !== found.word) continue;
    pieces.push(text(done, found.start), mark(found));
    done = found.end;
  }
  const end = field === "abstract" ? Math.max(SHOWN_OF_ABSTRACT, done + 30) : points.length;
  const rest = text(done, end);
  return [pieces, end < points.length ? `${rest.replace(/\s+\S*$/, "")}…` : rest];
}
