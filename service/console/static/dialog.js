// Dialogs. Each is an element of its own, so a slow answer can never touch a later one.

import { announce, h } from "./dom.js";
import { findingsIn, showFaults } from "./faults.js";
import { holdFocus } from "./focus.js";
import { clearNotice, showOutcome } from "./notices.js";

export function dialog(title, ...content) {
  const element = h("dialog", { "aria-label": title }, h("h2", { dir: "auto" }, title), content);
  element.addEventListener("close", () => element.open || element.remove());
  return element;
}

export function open(element) {
  const restoreFocus = holdFocus(document.body);
  element.addEventListener("close", restoreFocus, { once: true });
  document.body.append(element);
  element.showModal();
  return element;
}

export const closer = (label) =>
  h("button", { type: "button", onclick: ({ target }) => target.closest("dialog").close() }, label);

/**
 * Submitting calls `act`, and on a failure the dialog stays, with the reason and all that was typed.
 *
 * Closing it aborts the signal that `act` was given. A write cannot be called back, so it has
 * `subject` and `verb`, as in "“Title”" and "published", and a notice says what became of it.
 * Until that is known, the dialog `isUnsettled`.
 */
export function openForm({ title, note, fields, action, act, subject, verb, danger }) {
  const form = h(
    "form",
    { novalidate: "", onsubmit: submit },
    note && h("p", {}, note),
    fields,
    h("p", { class: "fault general", role: "alert" }),
    h("footer", {}, closer("Cancel"), h("button", { class: danger ? "primary danger" : "primary" }, action)),
  );
  const element = dialog(title, form);
  const isBusy = () => form.ariaBusy === "true";
  let closing, uncertain;
  element.isUnsettled = () => isBusy() || uncertain;
  element.addEventListener("close", () => {
    closing?.abort();
    if (subject && isBusy()) showOutcome(element, `${subject()} is still being ${verb}. Closing the form did not stop that.`);
    else if (subject && uncertain) offerAgain("");
    else showFaults(form);
  });

  function offerAgain(reason) {
    const reopen = () => {
      clearNotice(element);
      open(element);
    };
    const text = `${subject()} ${uncertain ? "may not have been" : "was not"} ${verb}. ${reason}`;
    showOutcome(element, text, h("button", { onclick: reopen }, "Open the form"));
  }

  function setBusy(busy) {
    form.ariaBusy = busy;
    for (const control of form.querySelectorAll("input, textarea")) control.readOnly = busy;
  }

  async function submit(event) {
    event.preventDefault();
    if (isBusy()) return;
    const empty = showFaults(form, { findings: findingsIn(form) });
    if (empty) return empty.focus();
    closing = new AbortController();
    setBusy(true);
    try {
      await act(closing.signal);
    } catch (error) {
      setBusy(false);
      uncertain ||= error.isUncertain;
      if (element.open) showFaults(form, error)?.focus();
      else if (subject) offerAgain(error.message);
      return;
    }
    setBusy(false);
    uncertain = false;
    if (subject) {
      const outcome = `${subject()} was ${verb}.`;
      if (element.open) announce(outcome);
      else showOutcome(element, outcome);
      dispatchEvent(new Event("outdated"));
    }
    element.close();
  }

  return open(element);
}
