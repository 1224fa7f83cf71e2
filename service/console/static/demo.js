// What only the demo has: a banner which says that it is simulated, and one headline as two readers get it.

import { byId, fill, h } from "./dom.js";
import { newestOnly } from "./loading.js";

const HEADLINE = "Cyclists will race past the vineyards, and the stage winner gets a barrel of wine";
const READERS = [
  { topic: "cycling", hue: 255 },
  { topic: "wine", hue: 358 },
];
const HISTORY = 6;

export function markIfSimulated(articles) {
  if (articles.some(({ metadata }) => metadata.simulated_traffic)) byId("simulated").hidden = false;
}

/** The headline as it is read after some stories on one topic. */
async function reading({ topic, hue }, ask) {
  const earlier = Array.from({ length: HISTORY }, (_, index) => `${topic}-${index + 1}`);
  const body = { history: [...earlier, { title: HEADLINE }], k: 1 };
  const { history } = await ask("POST", "explain", { body });
  return h("li", {}, `After ${HISTORY} stories on ${topic}`, h("q", {}, lit(history.at(-1), hue)));
}

function lit({ title, keywords }, hue) {
  let done = 0;
  const pieces = keywords
    .toSorted((a, b) => a.start - b.start)
    .map(({ word, start, end }) => {
      const before = title.slice(done, start);
      done = end;
      return [before, h("mark", { "--hue": hue }, word)];
    });
  return [pieces, title.slice(done)];
}

const compare = newestOnly(
  (ask) => Promise.all(READERS.map((reader) => reading(reader, ask))),
  (readings) => fill(byId("two-readers"), readings),
  (error) => fill(byId("two-readers"), h("li", {}, error.message)),
);

byId("simulated").addEventListener("toggle", ({ target }) => target.open && compare());
