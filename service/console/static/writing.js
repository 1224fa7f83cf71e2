// The one way to change anything in the service. It says only what it knows to have happened.

import { call, Failure, find } from "./api.js";
import { announce, fill } from "./dom.js";
import { findingsIn, showFaults } from "./faults.js";
import { clearNotice, showOutcome } from "./notices.js";

const MOST_RIVALS = 5;
const PAUSE_MS = 3000;

const busy = new Set();
export const isBusy = (form) => busy.has(form);

/**
 * Reads `path`, and sends what `plan` makes of it, on condition that nobody has written meanwhile.
 * The plan gives a `method`, a `body` and perhaps another path `to` send it to, or nothing if the
 * change is already there.
 *
 * After a rival's write, or a request whose fate is unknown, it starts again. The condition lets only
 * one copy of a request through, so this ends in knowledge. Until then it calls `doubted`.
 */
async function write(path, plan, { sending, doubted }) {
  let [rivals, isInDoubt, mayYetArrive, refusal] = [0, false, false, null];
  for (;;) {
    let request;
    try {
      const latest = await find(path);
      if (isInDoubt && latest?.degraded.includes("stale_catalogue")) throw new Failure("The store cannot be read.", { status: 503 });
      request = await plan(latest, isInDoubt);
      if (!request) return latest;
      if (refusal) break;
      const headers = latest ? latest.request.etag && { "If-Match": latest.request.etag } : { "If-None-Match": "*" };
      sending();
      return await call(request.method, request.to ?? path, { body: request.body, headers });
    } catch (error) {
      if (error.status === 412 && ++rivals < MOST_RIVALS) continue;
      const mayPass = error.mayPass || error.status === 401;
      const isUnknown = request && (error.isLost || error.status >= 500);
      if (!isUnknown && !(isInDoubt && (request || mayPass))) throw error;
      doubted(error);
      mayYetArrive ||= request && error.isLost;
      if (request && !(mayYetArrive && mayPass)) refusal = error; // unless one more look shows the change
      else if (isInDoubt) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      isInDoubt = true;
    }
  }
  throw refusal;
}

/**
 * Checks the form, and locks it while `act` runs. Returns whether that succeeded.
 *
 * An act that changes something is given `write`, and has a `subject` and a `verb`, as in "“Title”" and
 * "published". It may return a list of sentences that the editor must not miss. What became of it is told in the
 * form while that `isShown`, and otherwise in a notice, with the button that leads `back`.
 */
export async function submit(form, { subject, verb, act, back, isShown = () => form.checkVisibility() }) {
  if (isBusy(form)) return false;
  const point = (findings) => showFaults(form, findings)?.focus();
  const tell = (text, remedy) => (isShown() ? fill(form.querySelector(".outcome"), text) : showOutcome(form, text, remedy));
  let hasSent = false;
  const watchers = {
    sending: () => (hasSent = true),
    doubted: ({ message }) => tell(`${message} It is not yet known whether ${subject()} was ${verb}. The console tries again until it knows.`),
  };
  fill(form.querySelector(".outcome"));
  point(findingsIn(form));
  if (findingsIn(form).length) return false;
  try {
    lock(form, true);
    const result = await act((path, plan) => write(path, plan, watchers)).finally(() => lock(form, false));
    if (!subject) return true;
    const caveats = Array.isArray(result) ? result : [];
    const text = [hasSent ? `${opening(subject())} was ${verb}.` : "Nothing needed changing.", ...caveats].join(" ");
    if (isShown() && !caveats.length) announce(text);
    else showOutcome(form, text);
    return true;
  } catch (error) {
    if (error.name === "AbortError") return false; // the editor called it off, and nothing was being written
    const isBesideFields = isShown() && error.findings?.length;
    tell([subject && `${opening(subject())} was not ${verb}.`, !isBesideFields && error.message].filter(Boolean).join(" "), back);
    if (isBesideFields) point(error.findings);
    if (error.status === 401) dispatchEvent(new Event("keyneeded"));
    return false;
  }
}

const opening = (subject) => subject.replace(/^the /, "The ");

function lock(form, isLocked) {
  const fields = form.querySelector("fieldset");
  if (fields.contains(document.activeElement)) form.querySelector("footer > button:last-child").focus();
  form.ariaBusy = fields.disabled = isLocked;
  busy[isLocked ? "add" : "delete"](form);
  fill(form.querySelector(".outcome"));
  clearNotice(form);
}

addEventListener("beforeunload", (event) => busy.size && event.preventDefault());
