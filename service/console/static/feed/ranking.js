// The recommendations: one encoder's, or both side by side.

import { card, rankedList } from "../articles/card.js";
import { toolsButton } from "../articles/tools.js";
import { badge, button, byId, fill, h } from "../dom.js";
import { forgetCards, watch } from "./events.js";
import { breakdown, reach, reason } from "./score.js";
import { read } from "./view.js";

const NAMES = { gateformer: "GateFormer", pooled: "Pooled" };
const nameOf = ({ encoder }) => NAMES[encoder] ?? encoder;
const ranks = ({ items }) => new Map(items.map(({ id }, index) => [id, index + 1]));

let last = null;

/** `arrival` is an answer whose only item is the article that was just added. */
export function showFeed(answers, arrival) {
  const [first, second] = answers;
  const added = arrival?.items[0]?.id;
  const before = last;
  last = ranks(first);
  forgetCards();
  byId("feed").classList.toggle("compared", Boolean(second));
  byId("feed").style.setProperty("--rows", 1 + Math.max(...answers.map((a) => a.items.length), 1));
  if (second) fill(byId("feed"), compared(first, second), compared(second, first));
  else fill(byId("feed"), list(first, (id, rank) => movement(before, id, rank)));
  fill(byId("arrival"), added && arrived(arrival, last.get(added), last.size));
}

export function showBox({ items }) {
  const clicked = items.filter(({ score }) => score > 0);
  fill(byId("box"), clicked.map((item) => h("li", {}, button(item.title, () => read(item), { "data-key": item.id, dir: "auto" }))));
}

function compared(answer, other) {
  const elsewhere = ranks(other);
  const shared = answer.items.filter(({ id }) => elsewhere.has(id)).length;
  const note = (id) => (elsewhere.has(id) ? h("span", { class: "faint" }, `vs no. ${elsewhere.get(id)}`) : badge("only here"));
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
  if (!before.has(id)) return badge("entered");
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

function list(answer, note) {
  const { items, history, encoder } = answer;
  const scale = Math.max(...items.map((item) => reach(item, history))) || 1;
  const entry = (item, index) => {
    const badges = [note(item.id, index + 1), item.source === "pinned" && badge("pinned", "plain")];
    const headline = button(item.title, () => read(item), { "data-key": `${encoder} ${index}` });
    const element = card(item, badges, headline, reason(item, history), breakdown(item, history, scale), toolsButton(item));
    headline.addEventListener("click", watch(element, answer, index));
    return element;
  };
  return rankedList(items.map(entry));
}
