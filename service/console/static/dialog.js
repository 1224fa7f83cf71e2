// Dialogs. Each is an element of its own, so a slow answer can never touch a later one.

import { button, h } from "./dom.js";
import { holdFocus } from "./focus.js";
import { clearNotice, showOutcome } from "./notices.js";
import { isBusy, submit } from "./writing.js";

/** `buttons` stand in its footer, or else one that closes it. Escape calls `leave`. */
export function openDialog(title, content, buttons, leave = closeDialog) {
  const footer = [
    h("p", { class: "fault general", role: "alert" }),
    h("p", { class: "fault outcome", role: "alert" }),
    h("p", { class: "waiting", role: "status" }),
    buttons ?? button("Close", () => leave(element)),
  ];
  const form = h("form", { novalidate: true }, h("fieldset", {}, content), h("footer", {}, footer));
  const element = h("dialog", { "aria-label": title }, h("h2", { dir: "auto" }, title), form);
  form.addEventListener("submit", (event) => event.preventDefault());
  element.addEventListener("cancel", (event) => {
    event.preventDefault();
    leave(element);
  });
  element.addEventListener("close", () => element.open || closeDialog(element)); // the browser may insist
  return show(element);
}

function show(element) {
  element.addEventListener("closed", holdFocus(document.body), { once: true });
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * Puts the focus back and fires "closed", before anything else can run. The browser's own "close"
 * comes later, and until then the focus may be left in the dialog, where a redrawing would misplace it.
 */
export function closeDialog(element) {
  if (!element?.isConnected) return;
  element.close();
  element.remove();
  element.dispatchEvent(new Event("closed"));
}

/**
 * A dialog that goes through `submit`. After a failure it stays, with all that was typed.
 * `act` is also given a signal, which closing it aborts. Text that is worth keeping has a `guard`.
 */
export function openForm({ title, note, fields, action, act, subject, verb, danger, guard, cancel = "Cancel" }) {
  const primary = h("button", { class: danger ? "primary danger" : "primary" }, action);
  const element = openDialog(title, [note && h("p", {}, note), fields], [button(cancel, leave), primary], leave);
  const form = element.querySelector("form");
  const isAtRisk = () => guard?.() && !isBusy(form);
  let closing = whileOpen();
  const back = button("Open the form", () => {
    clearNotice(form);
    show(element);
    closing = whileOpen();
  });

  function whileOpen() {
    const controller = new AbortController();
    addEventListener("beforeunload", (event) => isAtRisk() && event.preventDefault(), { signal: controller.signal });
    return controller;
  }

  function leave() {
    if (!isAtRisk()) return closeDialog(element);
    const act = async () => [question, element].forEach(closeDialog);
    const words = { title: "Discard what you typed?", cancel: "Keep editing", action: "Discard" };
    const question = openForm({ ...words, danger: true, act });
  }

  form.addEventListener("submit", async () => {
    if (!(await submit(form, { subject, verb, back, act: (write) => act(write, closing.signal) }))) return;
    closeDialog(element);
    if (subject) dispatchEvent(new Event("outdated"));
  });
  // A browser lets a page refuse only the first "cancel", but any number of keys.
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    event.preventDefault();
    leave();
  });
  element.addEventListener("closed", () => {
    closing.abort();
    if (!subject || !isBusy(form)) return;
    showOutcome(form, `Closing the form did not stop it: ${subject()} is still being ${verb}.`);
  });
  return element;
}
