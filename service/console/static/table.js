// The one table. Each row's first cell is its heading.

import { h } from "./dom.js";

/** One that is too wide scrolls, by keyboard too. On a phone, each row of one that `isWide` is a card. */
export function table(name, heads, rows, isWide = heads.length > 3) {
  if (!rows.length) return h("p", { class: "empty" }, "Nothing was reported in these days.");
  const headings = heads.map((head) => h("th", { scope: "col" }, head));
  const cell = (content, index) => h(index ? "td" : "th", index ? { "data-label": headings[index].textContent } : { scope: "row" }, content);
  return h(
    "div",
    { class: isWide ? "table cards" : "table", tabindex: 0, role: "group", "aria-label": name },
    h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map(cell))))),
  );
}
