// One measure by day, with a line for each variant. It is drawn in percentages, so it fits any width.

import { h, whole } from "../dom.js";
import { table } from "../table.js";
import { hueAt, rate, variantName } from "./tables.js";

const DAY_MS = 86_400_000;
const MOST_LABELS = 5;
const MOST_DOTTED = 45;
const MEASURES = {
  click_rate: { title: "Click rate", write: rate, tick: (share) => `${+(100 * share).toFixed(3)}%` },
  clicks: { title: "Clicks", write: whole, tick: whole, least: 4 },
  views: { title: "Views", write: whole, tick: whole, least: 4 },
};

/** A report's days are in UTC. */
const day = (text) => new Date(text).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export const measureNamed = (name) => (Object.hasOwn(MEASURES, name) ? name : "click_rate");

/** From 0, in round steps, to the first that is not under `most`. */
function ticks(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = power * [1, 2, 5, 10].find((factor) => 4 * factor * power >= most * (1 - 1e-9));
  return Array.from({ length: Math.ceil(most / step - 1e-9) + 1 }, (_, index) => index * step);
}

export function chart({ days: rows, variants }, measure) {
  if (!rows.length) return h("p", { class: "empty" }, "Nothing was reported in these days.");
  const { title, write, tick, least = 0 } = MEASURES[measure];
  const days = [...new Set(rows.map((row) => row.day))].sort();
  const since = (text) => (new Date(text) - new Date(days[0])) / DAY_MS;
  const span = since(days.at(-1));
  const steps = ticks(Math.max(least, ...rows.map((row) => row[measure] ?? 0)) || 0.01);
  const x = (text) => `${span ? 4 + (92 * since(text)) / span : 50}%`;
  const y = (value) => `${100 - (100 * value) / steps.at(-1)}%`;

  const series = ({ name }, index) => {
    const points = rows.filter((row) => row.variant === name && row[measure] !== null).sort((a, b) => since(a.day) - since(b.day));
    // A day with no figure is a gap, and no line crosses it.
    const join = (to, at) => {
      const from = points[at - 1];
      const isNext = from && since(to.day) - since(from.day) === 1;
      return isNext && h("line", { x1: x(from.day), y1: y(from[measure]), x2: x(to.day), y2: y(to[measure]) });
    };
    const dot = (point) =>
      h(
        "circle",
        { cx: x(point.day), cy: y(point[measure]), r: span > MOST_DOTTED ? 1.5 : 3.5 },
        h("title", {}, `${name}, ${day(point.day)}: ${write(point[measure])}`),
      );
    return h("g", { class: "series", "--hue": hueAt(index) }, points.map(join), points.map(dot));
  };
  const level = (value) => [h("line", { x2: "100%", y1: y(value), y2: y(value) }), h("text", { x: -8, y: y(value) }, tick(value))];
  const stride = Math.ceil((span + 1) / MOST_LABELS);
  const dated = Array.from({ length: Math.floor(span / stride) + 1 }, (_, index) => +new Date(days[0]) + index * stride * DAY_MS);
  const byKey = new Map(rows.map((row) => [`${row.day} ${row.variant}`, row[measure]]));
  const figuresOf = (text) => variants.map(({ name }) => (byKey.has(`${text} ${name}`) ? write(byKey.get(`${text} ${name}`)) : "–"));
  const drawing = h(
    "svg",
    { role: "img", "aria-label": `${title} by day. The table below has the figures.` },
    h("g", { class: "levels" }, steps.map(level)),
    h("g", { class: "dates" }, dated.map((time) => h("text", { x: x(time), y: "100%", dy: 20 }, day(time)))),
    variants.map(series),
  );
  const figures = table(`${title} by day`, ["Day", ...variants.map(variantName)], days.map((text) => [day(text), ...figuresOf(text)]));
  return [h("p", { class: "legend" }, variants.map(variantName)), h("div", { class: "chart" }, drawing), h("details", {}, h("summary", {}, "As a table"), figures)];
}
