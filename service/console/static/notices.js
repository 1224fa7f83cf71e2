// What went wrong, and the fallbacks that an answer used.

import { byId, fill, h } from "./dom.js";

const FALLBACKS = {
  overloaded: "the service is busy, so the pooled encoder answered, which has no keywords",
  stale_model: "the promoted model could not be loaded, so the one before it answered",
  stale_catalogue: "the store cannot be read, so recent changes may be missing",
  no_stored_history: "this reader’s stored clicks could not be read",
};

const notices = new Map();

/** Each `source` has at most one notice, and null takes it down. */
function post(source, notice) {
  notices.set(source, notice);
  const distinct = new Map([...notices.values()].filter(Boolean).map((n) => [n.textContent, n]));
  fill(byId("notices"), [...distinct.values()]);
}

export const clearNotice = (source) => post(source, null);

export function showFailure(source, error, retry) {
  const askForKey = () => byId("key-dialog").open || byId("key-dialog").showModal();
  const remedy = [401, 403].includes(error.status)
    ? h("button", { onclick: askForKey }, "Enter a key")
    : h("button", { onclick: retry }, "Try again");
  post(source, h("p", { class: "notice failed" }, h("span", {}, error.message), remedy));
  if (error.status === 401) askForKey();
}

export function showDegraded(source, answers) {
  const reasons = [...new Set(answers.flatMap(({ degraded }) => degraded))].map((reason) => [
    " ",
    h("code", {}, reason),
    Object.hasOwn(FALLBACKS, reason) ? `: ${FALLBACKS[reason]}.` : ".",
  ]);
  const text = h("span", {}, "This answer is degraded.", reasons);
  post(source, reasons.length ? h("p", { class: "notice" }, text) : null);
}
