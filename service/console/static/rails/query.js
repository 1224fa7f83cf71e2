// The fields of a rail's query, and of a variant's.

import { field } from "../fields.js";

const number = (group, label, unset) => ({ group, label, kind: "number", unset });
const list = (group, label) => ({ group, label, kind: "list" });
const choice = (group, label, choices) => ({ group, label, kind: "choice", choices, unset: Object.values(choices)[0] });
const yesOrNo = (label) => ({ ...choice("rare", label, { true: "Yes", false: "No" }), kind: "switch" });

/** `unset` is what holds while a field is empty. */
export const QUERY = {
  ranker: choice("ranker", "Ranker", { feed: "Feed", relevance: "Relevance", most_read: "Most read", newest: "Newest" }),
  k: number("list", "Length", "10"),
  max_age_hours: number("list", "Oldest, in hours", "any age"),
  max_per_category: number("list", "Most per category", "no cap"),
  categories: list("filters", "Only these categories"),
  exclude_categories: list("filters", "Not these categories"),
  tags: list("filters", "Any of these tags"),
  exclude_tags: list("filters", "None of these tags"),
  all_tags: list("filters", "All of these tags"),
  mute: list("filters", "Not these words"),
  variety: number("rare", "Variety, from 0 to 1", "the ranker’s own"),
  exclude: list("rare", "Not these article ids"),
  exclude_read: yesOrNo("Leave out what was read"),
  collapse_duplicates: yesOrNo("Show a story once"),
  pins: yesOrNo("Obey pins"),
  encoder: choice("model", "Encoder", { gateformer: "GateFormer", pooled: "Pooled" }),
  recall: choice("model", "Search", { dense: "By vector", sparse: "By keyword", hybrid: "By both" }),
};

/** `within` is the query's path in the rail. A variant's or a special case's empty fields are the rail's. */
export function queryFields(query, within, ...groups) {
  const ofVariant = within !== "query.";
  const control = ([key, { label, kind, unset, choices }]) =>
    field(query, key, label, {
      kind,
      within,
      placeholder: choices ? null : ofVariant ? "as the rail" : unset,
      choices: choices && [["", ofVariant ? "As the rail" : `Default (${unset})`], ...Object.entries(choices)],
    });
  return Object.entries(QUERY).filter(([, { group }]) => groups.includes(group)).map(control);
}
