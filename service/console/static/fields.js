// Labelled controls, each bound to one property of an object. An untouched one changes nothing.

import { dateOf, h, uniqueId } from "./dom.js";
import { isObject, parsed } from "./json.js";

const quotedIfNeeded = (entry) => (/[,"]/.test(entry) ? `"${entry.replaceAll('"', '""')}"` : entry);
export const entriesOf = (text) =>
  [...text.matchAll(/\s*"((?:[^"]|"")*)"\s*(?=,|$)|[^,]+/g)]
    .map(([plain, quoted]) => quoted?.replaceAll('""', '"') ?? plain.trim())
    .filter(Boolean);

function onLocalClock(time) {
  const date = dateOf(time);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

const NUMBER = { type: "number", step: "any" };
const KINDS = {
  text: { attributes: { dir: "auto" } },
  id: { attributes: { autocapitalize: "off", spellcheck: "false" } },
  prose: { tag: "textarea", attributes: { dir: "auto", rows: 3 } },
  number: { attributes: NUMBER, read: Number },
  percent: { attributes: NUMBER, write: (share) => +(100 * share).toFixed(4), read: (text) => text / 100 },
  list: { attributes: { dir: "auto" }, write: (list) => list.map(quotedIfNeeded).join(", "), read: entriesOf },
  day: { attributes: { type: "date", max: "9999-12-31" } },
  time: {
    attributes: { type: "datetime-local", max: "9999-12-31T00:00" },
    write: onLocalClock,
    read: (text) => new Date(text).toISOString().replace(".000", ""), // as the service writes it
  },
  json: {
    tag: "textarea",
    attributes: { rows: 5, spellcheck: "false" },
    write: (value) => JSON.stringify(value, null, 2),
    read: parsed,
    check: (value) => (isObject(value) ? "" : "This must be JSON, between { and }."),
  },
  choice: { tag: "select" },
  switch: { tag: "select", read: (text) => text === "true" },
};

/**
 * Emptying the control removes the property, or sets it to `empty`. `within` is the object's path in
 * the request, by which the service names a fault. `choices` are pairs of a value and its label.
 */
export function field(object, key, label, { kind = "text", within = "", hint, empty, choices = [], ...more } = {}) {
  const { tag = "input", attributes, write = String, read = String, check } = KINDS[kind];
  const id = uniqueId();
  const name = within + key;
  const control = h(
    tag,
    { id, name, "data-key": name, autocomplete: "off", "aria-describedby": `${id}-fault ${id}-caution ${id}-hint`, ...attributes, ...more },
    choices.map(([value, text]) => h("option", { value }, text)),
  );
  control.value = (object[key] ?? null) === null ? "" : write(object[key]);
  control.addEventListener("input", () => {
    const text = control.value.trim();
    if (text) object[key] = read(text);
    else if (empty !== undefined) object[key] = empty;
    else delete object[key];
    if (check) control.setCustomValidity(check(object[key]));
  });
  return h(
    "div",
    { class: "field" },
    h("label", { for: id }, label),
    control,
    h("p", { id: `${id}-fault`, class: "fault" }),
    h("p", { id: `${id}-caution`, class: "caution" }),
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

/** Fields side by side, as many as fit. */
export const row = (...fields) => h("div", { class: "fields" }, fields);
