// What only the demo has: a banner which says that it is simulated, and one headline as two readers get it.

import { byId, fill, h } from "./dom.js";
import { highlighted } from "./feed/history.js";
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
  const lit = highlighted(history.at(-1), "title", ({ word }) => h("mark", { "--hue": hue }, word));
  return h("li", {}, `After ${HISTORY} stories on ${topic}`, h("q", {}, lit));
}

const compare = newestOnly(
  (ask) => Promise.all(READERS.map((reader) => reading(reader, ask))),
  (readings) => fill(byId("two-readers"), readings),
  (error) => fill(byId("two-readers"), h("li", {}, error.message)),
);

byId("simulated").addEventListener("toggle", ({ target }) => target.open && compare());
