// What went wrong, the fallbacks that an answer used, and what became of a write.

import { button, byId, fill, h } from "./dom.js";

const RETRY_SECONDS = 5;
const FALLBACKS = {
  overloaded: "the service is busy, so the pooled encoder answered, which has no keywords",
  stale_model: "the promoted model could not be loaded, so the one before it answered",
  stale_catalogue: "the store cannot be read, so recent changes may be missing",
  read_only_store: "the store is a read-only replica, so nothing can be saved",
  starting_weights: "what the feed had learned predicts clicks worse than its starting weights, so those ranked",
  no_stored_history: "this reader’s stored clicks could not be read",
  no_trends: "past counts of readers could not be read, so the ranking saw no traffic",
  too_few_keyword_matches: "the search by keyword found too little, so the search by vector filled the list",
  inline_text_cut: "the pooled encoder read only the start of the articles that were typed in",
  no_client_address: "the proxy gives no visitor’s address, so one caller’s events count without a bound",
  too_many_duplicates: "the list is short, since too many articles repeat a story",
};

const notices = new Map();

/** Each `source` has at most one notice, and null takes it down. */
function post(source, notice) {
  clearTimeout(notices.get(source)?.timer);
  if (notice) notices.set(source, notice);
  else notices.delete(source);
  const elements = [...notices.values()].map(({ element }) => element);
  const distinct = new Map(elements.map((element) => [element.textContent, element]));
  // A screen reader would repeat a notice that was only drawn again.
  const isSame = [...distinct.keys()].join("") === byId("notices").textContent;
  if (!isSame || notice?.isOutcome) fill(byId("notices"), [...distinct.values()]);
}

export const clearNotice = (source) => post(source, null);

/** What became of a write stays, unless `all` must go. */
export function clearNotices({ all = false } = {}) {
  for (const [source, { isOutcome }] of [...notices]) if (all || !isOutcome) clearNotice(source);
}

function retryAll() {
  for (const { retry } of [...notices.values()]) retry?.();
}

/** A failure that may pass is tried again until it does. `retry` must take the notice down. */
export function showFailure(source, what, error, retry) {
  const askForKey = () => dispatchEvent(new Event("keyneeded"));
  const remedy = [401, 403].includes(error.status) ? button("Enter a key", askForKey) : button("Try again", retryAll);
  const timer = error.mayPass && setTimeout(retry, 1000 * Math.max(error.wait, RETRY_SECONDS));
  // An outage, or the lack of a key, is one notice however many parts meet it.
  const text = error.mayPass || error.status === 401 ? error.message : `${what} ${error.message}`;
  post(source, { element: h("p", { class: "notice failed" }, h("span", {}, text), remedy), retry, timer });
  if (error.status === 401) askForKey();
}

export function showDegraded(source, reasons) {
  const said = (reason) => [" ", h("code", {}, reason), Object.hasOwn(FALLBACKS, reason) ? `: ${FALLBACKS[reason]}.` : "."];
  const text = h("span", {}, "This answer is degraded.", reasons.map(said));
  post(source, reasons.length ? { element: h("p", { class: "notice" }, text) } : null);
}

export function showOutcome(source, text, remedy) {
  const dismiss = button("Dismiss", () => clearNotice(source));
  post(source, { element: h("p", { class: "notice" }, h("span", {}, text), remedy, dismiss), isOutcome: true });
}
