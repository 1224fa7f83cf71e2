// Why an article has its score: the largest reasons at a glance, and the whole sum on demand.

import { h } from "./dom.js";
import { keyword, parts } from "./keywords.js";

const VISIBLE = 0.005;
/** A reason under this share of the largest is left to the whole sum. */
const MINOR = 0.1;

const fixed = (value) => value.toFixed(2).replace(/^-(0\.00)?/, (_, zero) => zero ?? "−");
const signed = (value) => (value >= VISIBLE ? "+" : "") + fixed(value);

/** The sum of an item's positive parts, so that the bars of one feed can share a scale. */
export const reach = (item) =>
  [...item.contributions.map(({ value }) => value), ...Object.values(item.terms)].reduce(
    (sum, value) => sum + Math.max(value, 0),
    0,
  );

export function reasons(item, history) {
  const all = parts(item.contributions, history).filter(({ value }) => value >= VISIBLE);
  const major = (some, most) =>
    some.filter(({ value }) => value >= MINOR * some[0].value).slice(0, most);
  const words = major(all.filter(({ word }) => word !== null), 3);
  const articles = major(all.filter(({ word }) => word === null), words.length ? 1 : 2);
  const chips = [...words, ...articles].map((part) => label(part, signed(part.value)));
  return h("p", { class: "chips" }, chips);
}

export const liveTerms = (item) =>
  termsOf(item)
    .filter(({ value }) => Math.abs(value) >= VISIBLE)
    .map((term) => label(term, signed(term.value)));

export function breakdown(item, history, scale) {
  const baseline = { name: "baseline", value: item.baseline };
  const split = parts(item.contributions, history);
  const byHue = new Map();
  for (const { hue, value } of [...split, ...termsOf(item)]) {
    if (value > 0) byHue.set(hue, (byHue.get(hue) ?? 0) + value);
  }
  const segments = [...byHue].map(([hue, value]) => h("i", tinted(hue, value / scale)));
  const summary = h(
    "summary",
    { "aria-label": `Score ${fixed(item.score)}: how it adds up` },
    h("span", { class: "bar" }, segments),
    h("b", {}, fixed(item.score)),
  );
  // A full history gives 150 rows for each item, so they are built when asked for.
  const build = ({ target }) => target.append(sum([...split, baseline, ...termsOf(item)], item));
  const details = h("details", { class: "score" }, summary);
  details.addEventListener("toggle", build, { once: true });
  return details;
}

function sum(rows, { score }) {
  const largest = Math.max(...rows.map(({ value }) => Math.abs(value)), VISIBLE);
  const row = (name, bar, value) =>
    h("tr", {}, h("th", { scope: "row" }, name), h("td", { class: "axis" }, bar), h("td", {}, value));
  const bar = ({ hue, value }) =>
    h("i", { ...tinted(hue, Math.abs(value) / largest), "data-negative": value < 0 ? "" : null });
  return h(
    "table",
    {},
    h("tbody", {}, rows.map((part) => row(label(part), bar(part), signed(part.value)))),
    h("tfoot", {}, row("Score", null, fixed(score))),
  );
}

const termsOf = ({ terms }) => Object.entries(terms).map(([name, value]) => ({ name, value }));

const tinted = (hue, share) => ({ class: hue === undefined ? null : "tinted", "--hue": hue, "--share": share });

function label({ word, title, name, hue }, value) {
  if (word) return keyword(word, hue, { value });
  if (name) return h("span", { class: "term", "data-figure": value }, name);
  const about = { title: `The whole article: ${title}`, "data-figure": value, "--hue": hue };
  return h("span", { class: "whole", ...about }, h("bdi", {}, title));
}
