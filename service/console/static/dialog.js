// Dialogs. Each is an element of its own, so a slow answer can never touch a later one.

import { button, h } from "./dom.js";
import { holdFocus } from "./focus.js";
import { clearNotice, showOutcome } from "./notices.js";
import { isBusy, submit } from "./writing.js";

/** `buttons` stand in its footer, or else one that closes it. */
export function openDialog(title, content, buttons) {
  const form = h(
    "form",
    { novalidate: true, onsubmit: (event) => event.preventDefault() },
    h("fieldset", {}, content),
    h(
      "footer",
      {},
      h("p", { class: "fault general", role: "alert" }),
      h("p", { class: "fault outcome", role: "alert" }),
      h("p", { class: "waiting", role: "status" }),
      buttons ?? button("Close", () => element.close()),
    ),
  );
  const element = h("dialog", { "aria-label": title, onclose: () => element.open || element.remove() }, h("h2", { dir: "auto" }, title), form);
  return show(element);
}

function show(element) {
  element.addEventListener("close", holdFocus(document.body), { once: true });
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * A dialog that goes through `submit`. After a failure it stays, with all that was typed.
 * `act` is also given a signal, which closing it aborts. Text that is worth keeping has a `guard`.
 */
export function openForm({ title, note, fields, action, act, subject, verb, danger, guard, cancel = "Cancel" }) {
  const primary = h("button", { class: danger ? "primary danger" : "primary" }, action);
  const element = openDialog(title, [note && h("p", {}, note), fields], [button(cancel, leave), primary]);
  const form = element.querySelector("form");
  const closing = new AbortController();
  const back = button("Open the form", () => {
    clearNotice(form);
    show(element);
  });
  const isAtRisk = () => element.open && guard?.() && !isBusy(form);

  function leave(event) {
    event.preventDefault();
    if (!isAtRisk()) return element.close();
    const discard = async () => question.addEventListener("close", () => element.close());
    const question = openForm({ title: "Discard what you typed?", cancel: "Keep editing", action: "Discard", danger: true, act: discard });
  }

  form.addEventListener("submit", async () => {
    if (!(await submit(form, { subject, verb, back, act: (write) => act(write, closing.signal) }))) return;
    element.close();
    if (subject) dispatchEvent(new Event("outdated"));
  });
  element.addEventListener("cancel", leave);
  // A browser lets a page refuse only the first "cancel", but any number of keys.
  element.addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && leave(event));
  element.addEventListener("close", () => {
    closing.abort();
    if (subject && isBusy(form)) showOutcome(form, `Closing the form did not stop it: ${subject()} is still being ${verb}.`);
  });
  addEventListener("beforeunload", (event) => isAtRisk() && event.preventDefault(), { signal: closing.signal });
  return element;
}
