// What is wrong with a value, as a sentence beside its field. The limits are the service's own.

import { fill, sentence, whole } from "./dom.js";

export const PASSED = "This time has passed.";
const EMPTY = "This cannot be empty.";
const SENTENCES = [
  [/^String should have at most (\d+)/, "This can have at most # characters."],
  [/^\w+ should have at most (\d+) item/, "There can be at most # of these."],
  [/^Input should be less than or equal to (\S+)/, "This must be # or less."],
  [/^Input should be greater than or equal to (\S+)/, "This must be # or more."],
  [/^Input should be less than (\S+)/, "This must be less than #."],
  [/^Input should be greater than (\S+)/, "This must be more than #."],
  [/^Input should be a valid integer/, "This must be a whole number."],
  [/^Input should be a valid date/, "This must be a date."],
  [/the shares add up to/, "The shares must add up to 100%."],
  [/^(?:Field required|String should have at least 1 )/, EMPTY],
];

/** One of a 422's `errors`, with its path cut down to the `name` that a form's control has. */
export function plainly({ field, message }) {
  const [pattern, plain] = SENTENCES.find(([known]) => known.test(message)) ?? [];
  const scale = field.endsWith(".share") ? 100 : 1; // the form has a percentage
  return {
    field: field.replace(/^(body|articles\.0|draft)(\.|$)/, ""),
    message: plain?.replace("#", whole(scale * message.match(pattern)[1])) ?? sentence(message.replace(/^Value error, /, "")),
  };
}

/** What the browser can tell without asking the service. */
export function findingsIn(form) {
  const fault = ({ validity, validationMessage, required, value, title, type }) => {
    if (validity.customError) return validationMessage;
    if (validity.badInput) return type === "number" ? "This must be a number." : "This date is not complete.";
    if (validity.valueMissing && /radio|select/.test(type)) return "Choose one.";
    if (required && !value.trim()) return EMPTY;
    return validity.patternMismatch && title;
  };
  return [...form.querySelectorAll("input, select, textarea")]
    .map((control) => ({ field: control.name, message: fault(control) }))
    .filter(({ message }) => message);
}

/** Shows these and no others, and returns the first control at fault. The rest go to `general`. */
export function showFaults(form, findings = []) {
  for (const place of form.querySelectorAll(".fault:not(.outcome)")) fill(place);
  for (const control of form.elements) control.ariaInvalid = null;
  for (const { field, message } of findings) {
    const control = [...form.elements].findLast(({ name }) => name && `${field}.`.startsWith(`${name}.`));
    fill(control?.closest(".field, fieldset").querySelector(":scope > .fault") ?? form.querySelector(".general"), message);
    if (control) control.ariaInvalid = "true";
    control?.closest("details")?.setAttribute("open", "");
  }
  const first = form.querySelector("[aria-invalid]");
  return first?.querySelector("input") ?? first;
}
