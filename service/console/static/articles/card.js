// A ranked list, as the feed and a rail's preview show it.

import { now } from "../api.js";
import { ago, h, link } from "../dom.js";

export const rankedList = (cards, none = "No article qualifies.") => (cards.length ? h("ol", { class: "ranked" }, cards) : h("p", { class: "empty" }, none));

export function card(item, badges, headline, ...below) {
  const category = item.category && h("bdi", { class: "category" }, item.category);
  const age = item.published_at && h("time", { datetime: item.published_at }, ago(item.published_at, now()));
  const kicker = h("p", { class: "kicker" }, category, age, badges, link(item));
  return h("li", { class: "item" }, kicker, h("h3", { dir: "auto" }, headline), below);
}
