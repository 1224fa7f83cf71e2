// What only the demo has: a banner which says that it is simulated, and one headline as two readers get it.

import { encoded } from "./address.js";
import { call, newestOnly } from "./api.js";
import { byId, fill, h } from "./dom.js";

const READERS = [
  { section: "business", hue: 255 },
  { section: "health", hue: 155 },
];
const SHOWN_SECTIONS = ["technology", "politics"];
const HISTORY = 8;
const TRIED = 12;

export function markIfSimulated(articles) {
  if (articles.some(({ metadata }) => metadata.simulated_traffic)) byId("simulated").hidden = false;
}

async function newest(category, limit, signal) {
  const { articles } = await call("GET", `articles?${new URLSearchParams({ category, limit })}`, { signal });
  return articles.map(({ id }) => id);
}

/** Of some new headlines, the one whose keywords differ most between the readers. */
async function mostDivided(signal) {
  const histories = await Promise.all(READERS.map(({ section }) => newest(section, HISTORY, signal)));
  const ids = await Promise.all(SHOWN_SECTIONS.map((section) => newest(section, TRIED, signal)));
  const readings = [];
  for (const id of ids.flat()) {
    const views = histories.map(async (earlier) => {
      const read = [...earlier, id];
      const { history } = await call("POST", "explain", { body: { history: read, k: 1 }, signal });
      const { title, keywords } = history.at(-1);
      return { read, title, keywords: keywords.filter(({ field }) => field === "title") };
    });
    readings.push(await Promise.all(views));
  }
  const alone = (one, other) => one.keywords.filter(({ word }) => !other.keywords.some((k) => k.word === word)).length;
  const difference = ([one, other]) => (1 + alone(one, other)) * (1 + alone(other, one));
  return readings.sort((a, b) => difference(b) - difference(a))[0];
}

function lit({ title, keywords }, hue) {
  const points = [...title]; // offsets count code points
  let done = 0;
  const pieces = keywords
    .toSorted((a, b) => a.start - b.start)
    .map(({ word, start, end }) => {
      const before = points.slice(done, start).join("");
      done = end;
      return [before, h("mark", { "--hue": hue }, word)];
    });
  return [pieces, points.slice(done).join("")];
}

function reading(view, { section, hue }) {
  const href = `#${encoded(view.read.map((id) => ["read", id]))}`;
  return h("li", {}, h("a", { href }, `A reader of ${section}`), h("q", {}, lit(view, hue)));
}

const compare = newestOnly(
  mostDivided,
  (views = []) => fill(byId("two-readers"), views.map((view, index) => reading(view, READERS[index]))),
  (error) => fill(byId("two-readers"), h("li", {}, error.message)),
);

byId("simulated").addEventListener("toggle", ({ target }) => (target.open ? compare() : fill(byId("two-readers"))));
addEventListener("keylost", () => (byId("simulated").open = false));
