// Why an article is where it is: the reason at a glance, and the whole sum on demand.

import { capitalised, h, signed } from "../dom.js";
import LABELS from "../labels.js";
import { hueOf, keyword, parts } from "./keywords.js";
import { apportioned, hundredths } from "./rounding.js";

const VISIBLE = 0.005;
const GROUPS = { interests: "Your interests", readers: "Other readers", newness: "Newness", editors: "Editors", other: "Other terms" };

const fixed = (shown) => (shown / 100).toFixed(2).replace("-", "−");
const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const total = (rows) => rows.reduce((sum, { value }) => sum + value, 0);

/** The service's own sentence. The keywords in it can be muted, as anywhere else. */
export function reason({ reasons }, history) {
  const clause = ({ text, words = [], article_id: id }) => {
    if (!words.length) return text;
    const pieces = text.split(new RegExp(`(${words.map(literal).join("|")})(?!\\p{L})`, "u"));
    return pieces.map((piece, index) => (index % 2 ? keyword(piece, hueOf(history, id)) : piece));
  };
  const said = reasons.filter(({ text }) => text);
  return h("p", { class: "reason", dir: "auto" }, said.map((one, index) => [index > 0 && "; ", clause(one)]));
}

/** The length of an item's bar, so that the bars of one feed can share a scale. */
export const reach = (item, history) => total(segments(item, history));

export function breakdown(item, history, scale) {
  const summary = h(
    "summary",
    { "aria-label": `Score ${fixed(hundredths(item.score))}: how it adds up` },
    h("span", { class: "bar" }, segments(item, history).map((part) => bar(part, scale))),
    h("b", {}, fixed(hundredths(item.score))),
  );
  const details = h("details", { class: "score" }, summary);
  // A full history gives 150 rows for each item, so they are built when asked for.
  details.addEventListener("toggle", () => details.append(sum(item, history)), { once: true });
  return details;
}

/** The few groups in which a score shows its terms. The service says what each term means. */
function groupsOf({ terms }) {
  const rows = Object.entries(terms).map(([name, value]) => {
    // A page may stay open while the service is upgraded.
    const [meaning, group] = Object.hasOwn(LABELS, name) ? LABELS[name] : ["", "other"];
    return { name, value, group, meaning: capitalised(meaning) };
  });
  return Object.entries(GROUPS)
    .map(([shade, title]) => ({ title, shade, rows: rows.filter(({ group }) => group === shade) }))
    .filter((group) => group.rows.length);
}

/** What raises the score: each article that was read, and then each group of terms. */
function segments(item, history) {
  const byHue = Map.groupBy(parts(item.contributions, history), ({ hue }) => hue);
  return [
    ...[...byHue].map(([hue, rows]) => ({ hue, value: total(rows) })),
    ...groupsOf(item).map(({ shade, rows }) => ({ shade, value: total(rows) })),
  ].filter(({ value }) => value > 0);
}

function sum(item, history) {
  const split = parts(item.contributions, history);
  const baseline = { name: "baseline", meaning: "From no one word", value: item.baseline };
  const relevance = { title: "Relevance", rows: [...split, baseline], hue: split[0]?.hue };
  const exact = [relevance, ...groupsOf(item)].map((group) => ({ ...group, value: total(group.rows) }));
  const groups = rounded(exact, hundredths(item.score)).map((group) => ({
    ...group,
    rows: rounded(group.rows, group.shown),
  }));
  const values = groups.flatMap((group) => [group, ...group.rows]).map(({ value }) => Math.abs(value));
  const largest = Math.max(...values, VISIBLE);
  const row = (tag, name, part) =>
    h(
      tag,
      { class: "row" },
      h("span", {}, name),
      h("span", { class: "axis" }, bar(part, largest)),
      h("data", { value: part.value, title: part.value.toFixed(4) }, signed(part.shown / 100, 2)),
    );
  const group = (whole) =>
    h(
      "details",
      {},
      row("summary", whole.title, whole),
      h("ul", {}, whole.rows.map((part) => row("li", label(part), { shade: whole.shade, ...part }))),
    );
  const score = h("data", { value: item.score }, fixed(hundredths(item.score)));
  return h(
    "div",
    { class: "sum" },
    groups.map(group),
    h("p", { class: "row" }, h("span", {}, "Score"), score),
    h("p", { class: "faint" }, "Each part is rounded up or down, so that the figures add up."),
  );
}

function rounded(rows, whole) {
  const shown = apportioned(rows.map(({ value }) => value), whole);
  return rows.map((part, index) => ({ ...part, shown: shown[index] }));
}

const bar = ({ hue, shade, value }, scale) =>
  h("i", {
    class: hue === undefined ? shade : "tinted",
    "data-negative": value < 0,
    "--hue": hue,
    "--share": Math.abs(value) / scale,
  });

function label({ word, title, name, meaning, hue }) {
  if (word) return keyword(word, hue);
  if (name) return [meaning && `${meaning} `, h("code", {}, name)];
  return h("span", { class: "whole", title: `The whole article: ${title}`, "--hue": hue }, h("bdi", {}, title));
}
