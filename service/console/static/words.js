// The parts of rails, pins and articles, and their values, in an editor's words.

import { titleOf } from "./articles/lookup.js";
import { capitalised, moment, percent } from "./dom.js";
import { isObject } from "./json.js";
import { QUERY } from "./rails/query.js";

export const MEASURES = { clicks: "Clicks", reading: "Reading time" };
/** The fields whose names are not their labels. */
const LABELS = {
  url: "Link",
  published_at: "Published",
  updated_at: "Updated",
  expires_at: "Expires",
  query: "Settings",
  when: "Special cases",
  current_tags: "Under the tags",
  article_id: "Article",
  ids: "Articles",
  held: "Held against the source",
};

export const measureName = (measure) => MEASURES[measure] ?? `Goal: ${measure.replace("goal:", "")}`;

export function labelOf(key, parent) {
  if (parent === "query") return QUERY[key]?.label ?? labelOf(key);
  if (parent === "pins" || parent === "boosts") return `“${titleOf(key)}”`;
  if (["variants", "when", "metadata"].includes(parent)) return `“${key}”`;
  return LABELS[key] ?? capitalised(key);
}

export const nameOf = (path) =>
  path.flatMap((key, index) => (key === "query" ? [] : labelOf(key, path[index - 1]))).join(" › ") || "All of it";

const isBlank = (value) => value === null || value === "" || (typeof value === "object" && !Object.keys(value).length);

export function inWords(path, value) {
  const [key = "", parent] = path.toReversed();
  if (value === undefined) return !path.length ? "deleted" : parent === "query" ? "not set" : "none";
  if (isBlank(value)) return "none";
  if (path[0] === "metadata" && !Array.isArray(value)) return JSON.stringify(value);
  if (Array.isArray(value) && isObject(value[0])) return value.map((entry) => inWords([...path, ""], entry)).join("\n");
  if (Array.isArray(value)) return value.map((entry) => inWords(path, entry)).join(", ");
  if (isObject(value)) {
    const part = ([name, inner]) => `${labelOf(name, key === "query" && key)}: ${inWords([...path, name], inner)}`;
    // A pin that its path names need not name its article again.
    return Object.entries(value).filter(([, inner]) => !isBlank(inner) && inner !== key).map(part).join("; ");
  }
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (key === "until" || key.endsWith("_at")) return moment(value);
  if (key === "article_id" || key === "ids") return `“${titleOf(value)}”`;
  const worded = { share: percent, measure: measureName }[key];
  return worded?.(value) ?? QUERY[key]?.choices?.[value] ?? `${value}`;
}
