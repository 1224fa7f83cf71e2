// The fields of a rail's query, and of a variant's.

import { field, row } from "../fields.js";

const RANKERS = [["feed", "Feed"], ["relevance", "Relevance"], ["most_read", "Most read"], ["newest", "Newest"]];
const ENCODERS = [["gateformer", "GateFormer"], ["pooled", "Pooled"]];
const RECALLS = [["dense", "By vector"], ["sparse", "By keyword"], ["hybrid", "By both"]];
const SWITCH = [["true", "Yes"], ["false", "No"]];

/** By group, each a key, a label, a kind, what holds while it is empty, and its choices. */
const GROUPS = {
  ranker: [["ranker", "Ranker", "choice", "Feed", RANKERS]],
  list: [
    ["k", "Length", "number", "10"],
    ["max_age_hours", "Oldest, in hours", "number", "any age"],
    ["max_per_category", "Most per category", "number", "no cap"],
  ],
  filters: [
    ["categories", "Only these categories", "list"],
    ["exclude_categories", "Not these categories", "list"],
    ["tags", "Any of these tags", "list"],
    ["exclude_tags", "None of these tags", "list"],
    ["all_tags", "All of these tags", "list"],
    ["mute", "Not these words", "list"],
  ],
  rare: [
    ["variety", "Variety, from 0 to 1", "number", "the ranker’s own"],
    ["exclude", "Not these article ids", "list"],
    ["exclude_read", "Leave out what was read", "switch", "Yes", SWITCH],
    ["collapse_duplicates", "Show a story once", "switch", "Yes", SWITCH],
    ["pins", "Obey pins", "switch", "Yes", SWITCH],
  ],
  model: [
    ["encoder", "Encoder", "choice", "GateFormer", ENCODERS],
    ["recall", "Search", "choice", "By vector", RECALLS],
  ],
};

/** `within` is the query's path in the rail. A variant's or a special case's empty fields are the rail's. */
export function queryFields(query, within, ...groups) {
  const ofVariant = within !== "query.";
  const control = ([key, label, kind, unset, choices]) =>
    field(query, key, label, {
      kind,
      within,
      placeholder: choices ? null : ofVariant ? "as the rail" : unset,
      choices: choices && [["", ofVariant ? "As the rail" : `Default (${unset})`], ...choices],
    });
  return groups.flatMap((group) => GROUPS[group].map(control));
}

export const queryRow = (...given) => row(queryFields(...given));
