// The results' tables: by variant, by position and by article.

import { h, percent } from "../dom.js";
import { hueAt, lift, rate, variantName, whole } from "./figures.js";

const MOST_POSITIONS = 20;
const MOST_ARTICLES = 10;

/** Each row's first cell is its heading. One that is too wide scrolls, by keyboard too. */
export function table(name, heads, rows) {
  if (!rows.length) return h("p", { class: "empty" }, "Nothing was reported in these days.");
  const line = ([first, ...cells]) => h("tr", {}, h("th", { scope: "row" }, first), cells.map((cell) => h("td", {}, cell)));
  return h(
    "div",
    { class: "table", tabindex: 0, role: "group", "aria-label": name },
    h("table", {}, h("thead", {}, h("tr", {}, heads.map((head) => h("th", { scope: "col" }, head)))), h("tbody", {}, rows.map(line))),
  );
}

export function variantsTable({ variants, leader }) {
  const goals = [...new Set(variants.flatMap((variant) => Object.keys(variant.goals)))].sort();
  const ends = variants.flatMap((variant) => Object.values(variant.lift ?? {}));
  const reach = 1.15 * Math.max(0.05, ...ends.map(Math.abs));
  const tested = variants.length > 1;
  const isTimed = variants.some(({ dwells }) => dwells);
  const cells = (variant, index) => [
    [variantName(variant, index), variant.name === leader && h("span", { class: "badge" }, "leads")],
    h("b", {}, rate(variant.click_rate)),
    ...(tested ? liftCells(variant.lift, reach, index) : []),
    percent(variant.share),
    ...["readers", "views", "impressions", "clicks"].map((name) => whole(variant[name])),
    ...(isTimed ? [whole(variant.seconds), whole(Math.round(variant.seconds / (variant.dwells || 1)))] : []),
    ...goals.map((name) => whole(Object.hasOwn(variant.goals, name) ? variant.goals[name] : 0)),
  ];
  const heads = ["Variant", "Click rate", ...(tested ? ["Lift", "95% interval"] : []), "Share", "Readers", "Views", "Impressions", "Clicks"];
  if (isTimed) heads.push("Seconds read", "Per reading");
  return table("By variant", [...heads, ...goals.map((name) => ["Goal: ", h("bdi", {}, name)])], variants.map(cells));
}

function liftCells(found, reach, index) {
  if (!found) return [h("span", { class: "faint" }, "baseline"), ""];
  const { value, low, high } = found;
  if (low === null && high === null) return [h("b", {}, lift(value)), h("span", { class: "faint" }, "too little data")];
  const at = (share) => 0.5 + share / reach / 2;
  const range = h("span", { class: "range", "--hue": hueAt(index), "--low": at(low ?? -reach), "--high": at(high ?? reach) });
  const text = high === null ? `${lift(low)} or more` : low === null ? `${lift(high)} or less` : `${lift(low)} to ${lift(high)}`;
  return [h("b", {}, lift(value)), [h("span", { class: "interval" }, text), range]];
}

export function positionsTable({ positions, variants }) {
  const byPosition = [...Map.groupBy(positions, ({ position }) => position)].sort(([a], [b]) => (a ?? Infinity) - (b ?? Infinity));
  const shown = byPosition.slice(0, MOST_POSITIONS);
  const most = Math.max(...shown.flatMap(([, rows]) => rows.map((row) => row.click_rate ?? 0))) || 1;
  const cell = (rows) => ({ name }, index) => {
    const row = rows.find(({ variant }) => variant === name);
    const title = row && `${whole(row.clicks)} of ${whole(row.impressions)}`;
    const share = row?.click_rate ?? null;
    return h("span", { class: "metered", title }, rate(share), h("i", { "--hue": hueAt(index), "--share": share / most }));
  };
  const rows = shown.map(([position, found]) => [position ?? "unknown", ...variants.map(cell(found))]);
  return table("Click rate by position", ["Position", ...variants.map(variantName)], rows);
}

export function articlesTable({ articles, variants }) {
  const named = new Map(variants.map((variant, index) => [variant.name, [variant, index]]));
  const tested = variants.length > 1;
  const cells = (row) => [
    h("bdi", { class: "title" }, row.title || row.article_id),
    ...(tested ? [variantName(...named.get(row.variant))] : []),
    whole(row.clicks),
    whole(row.impressions),
    rate(row.click_rate),
  ];
  const top = articles.toSorted((a, b) => b.clicks - a.clicks).slice(0, MOST_ARTICLES);
  return table("Top articles", ["Article", ...(tested ? ["Variant"] : []), "Clicks", "Impressions", "Click rate"], top.map(cells));
}
