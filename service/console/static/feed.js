// The recommendations: one encoder's, or both side by side.

import { byId, fill, h, link } from "./dom.js";
import { breakdown, liveTerms, reach, reasons } from "./score.js";
import { read } from "./view.js";

const NAMES = { gateformer: "GateFormer", pooled: "Pooled" };
const nameOf = ({ encoder }) => NAMES[encoder] ?? encoder;
const ranks = ({ items }) => new Map(items.map(({ id }, index) => [id, index + 1]));

let last = null;

/** `arrival` is the answer for an article that was just added, as the only candidate. */
export function showFeed(answers, arrival) {
  const [first, second] = answers;
  const added = arrival?.items[0]?.id;
  const before = last;
  last = ranks(first);
  byId("feed").classList.toggle("compared", Boolean(second));
  byId("feed").style.setProperty("--rows", 1 + Math.max(...answers.map((a) => a.items.length), 1));
  if (second) fill(byId("feed"), compared(first, second), compared(second, first));
  else fill(byId("feed"), list(first, (id, rank) => movement(before, id, rank)));
  fill(byId("arrival"), added && arrived(arrival, last.get(added), last.size));
}

function compared(answer, other) {
  const elsewhere = ranks(other);
  const shared = answer.items.filter(({ id }) => elsewhere.has(id)).length;
  const note = (id) =>
    elsewhere.has(id)
      ? h("span", { class: "faint" }, `vs no. ${elsewhere.get(id)}`)
      : h("span", { class: "badge" }, "only here");
  const facts = `${answer.cost.ms.toFixed(1)} ms · ${shared} of ${answer.items.length} shared`;
  return h(
    "div",
    { role: "group", "aria-label": nameOf(answer) },
    h("p", { class: "contender" }, h("b", {}, nameOf(answer)), h("span", { class: "faint" }, facts)),
    list(answer, note),
  );
}

function movement(before, id, rank) {
  if (!before) return null;
  if (!before.has(id)) return h("span", { class: "badge" }, "new");
  const risen = before.get(id) - rank;
  return risen > 0 && h("span", { class: "faint" }, `up ${risen}`);
}

function arrived(answer, rank, length) {
  const place = rank ? `no. ${rank} in this feed` : `not in this reader’s top ${length}`;
  return h(
    "div",
    { class: "arrived", role: "group", "aria-label": "Just added" },
    h("p", { class: "contender" }, h("b", {}, "Just added"), h("span", {}, place)),
    list(answer, () => null),
  );
}

function list({ items, history, encoder }, note) {
  if (!items.length) return h("p", { class: "empty" }, "No article qualifies.");
  const scale = Math.max(...items.map(reach)) || 1;
  const card = (item, index) =>
    h(
      "li",
      { class: "item" },
      h(
        "p",
        { class: "kicker" },
        item.category && h("bdi", { class: "category" }, item.category),
        liveTerms(item),
        item.source !== "personal" && h("span", { class: "badge plain" }, item.source),
        note(item.id, index + 1),
        link(item),
      ),
      h(
        "h3",
        { dir: "auto" },
        h("button", { "data-key": `${encoder} ${index}`, onclick: () => read(item) }, item.title),
      ),
      reasons(item, history),
      breakdown(item, history, scale),
    );
  return h("ol", {}, items.map(card));
}
