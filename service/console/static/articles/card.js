// A ranked list, as the feed and a rail's preview show it.

import { ago, h, link } from "../dom.js";

export const rankedList = (cards) =>
  cards.length ? h("ol", { class: "ranked" }, cards) : h("p", { class: "empty" }, "No article qualifies.");

/** Its age is by the clock of the service that gave the `answer`. */
export function card(item, answer, badges, headline, ...below) {
  const category = item.category && h("bdi", { class: "category" }, item.category);
  const age = item.published_at && h("time", { datetime: item.published_at }, ago(item.published_at, answer.request.date));
  const kicker = h("p", { class: "kicker" }, category, age, badges, link(item));
  return h("li", { class: "item" }, kicker, h("h3", { dir: "auto" }, headline), below);
}
