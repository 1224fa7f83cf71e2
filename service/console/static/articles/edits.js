// The fields that editors hold against an article's source.

import { call } from "../api.js";
import { h, moment } from "../dom.js";
import { pathOf } from "./lookup.js";

const LABELS = {
  title: "Title",
  abstract: "Abstract",
  category: "Category",
  tags: "Tags",
  authors: "Authors",
  url: "Link",
  published_at: "Published",
  updated_at: "Updated",
  expires_at: "Expires",
  metadata: "Metadata",
};

export const findEdits = (id, signal) => call("GET", pathOf(id, "edits"), { signal });

function shown(name, value) {
  if (!Object.keys(value ?? {}).length) return "none";
  if (name.endsWith("_at")) return moment(value);
  return h("bdi", {}, `“${name === "metadata" ? JSON.stringify(value) : [value].flat().join(", ")}”`);
}

/** Each with a button that calls `remove` with the write that gives it back. */
export const heldFields = ({ id }, { fields }, remove) =>
  Object.entries(fields).map(([name, { value, source }]) => {
    const onclick = () => remove(() => call("DELETE", `${pathOf(id, "edits")}?field=${name}`));
    const text = [`${LABELS[name]}, as edited: `, shown(name, value), h("br", {}), "From the source: ", shown(name, source)];
    const button = { class: "quiet", "aria-label": `Give back: ${LABELS[name]}`, onclick };
    return h("li", {}, h("span", {}, text), h("button", button, "Give back"));
  });
