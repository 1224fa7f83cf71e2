// The results' tables, and how they write a figure and colour a variant.

import { badge, h, percent, signed, whole } from "../dom.js";
import { table } from "../table.js";
import { measureName } from "../words.js";

const HUES = [255, 50, 155, 305, 358, 200, 90];
const MOST_POSITIONS = 20;
const MOST_ARTICLES = 10;

export const rate = (share) => (share === null ? "–" : `${(100 * share).toFixed(2)}%`);
const lift = (share) => (share === null ? "–" : `${signed(100 * share, 1)}%`);
export const hueAt = (index) => HUES[index % HUES.length];
export const variantName = ({ name }, index) => h("span", { class: "variant", "--hue": hueAt(index) }, h("bdi", {}, name));

export function variantsTable({ variants, leader }) {
  const goals = [...new Set(variants.flatMap((variant) => Object.keys(variant.goals)))].sort();
  const isTimed = variants.some(({ dwells }) => dwells);
  const cells = (variant, index) => [
    [variantName(variant, index), " ", variant.name === leader && badge("leads")],
    h("b", {}, rate(variant.click_rate)),
    percent(variant.share),
    ...["readers", "views", "impressions", "clicks"].map((name) => whole(variant[name])),
    ...(isTimed ? [whole(variant.seconds), whole(Math.round(variant.seconds / (variant.dwells || 1)))] : []),
    ...goals.map((name) => whole(Object.hasOwn(variant.goals, name) ? variant.goals[name] : 0)),
  ];
  const heads = ["Variant", "Click rate", "Share", "Readers", "Views", "Impressions", "Clicks", ...(isTimed ? ["Seconds read", "Per reading"] : [])];
  return table("By variant", [...heads, ...goals.map((name) => measureName(`goal:${name}`))], variants.map(cells));
}

/** Each measure of each variant against the control's, with the one that decides first. */
export function liftsTable({ variants, measure: deciding }) {
  const measures = [...new Set([deciding, ...variants.flatMap(({ lifts }) => Object.keys(lifts))])];
  const ends = variants.flatMap(({ lifts }) => Object.values(lifts).flatMap(Object.values));
  const reach = 1.15 * Math.min(Math.max(0.05, ...ends.map(Math.abs)), 2); // so that one wide interval does not flatten the rest
  const at = (share) => 0.5 + Math.min(share / reach, 1) / 2;
  const cells = (measure, variant, index) => {
    const { value = null, low = null, high = null } = variant.lifts[measure] ?? {};
    const range = h("span", { class: "range", "--hue": hueAt(index), "--low": at(low ?? -reach), "--high": at(high ?? reach) });
    const text = high === null ? `${lift(low)} or more` : low === null ? `${lift(high)} or less` : `${lift(low)} to ${lift(high)}`;
    const interval = low === null && high === null ? h("span", { class: "faint" }, "too little data") : [text, range];
    return [[measureName(measure), " ", measure === deciding && badge("decides")], variantName(variant, index), h("b", {}, lift(value)), interval];
  };
  const rows = measures.flatMap((measure) => variants.map((variant, index) => cells(measure, variant, index)).slice(1));
  return table("Lifts", ["Measure", "Variant", `Lift over “${variants[0].name}”`, "95% interval"], rows);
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
