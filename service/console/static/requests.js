// The requests that the page has made, each as a curl command.

import { requests } from "./api.js";
import { closeDialog, openDialog } from "./dialog.js";
import { announce, button, byId, h } from "./dom.js";

const NO_CLIPBOARD = "The browser keeps the clipboard to itself here. Copy the selection.";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// As JSON escapes, these mean the same to the service and nothing to a terminal.
const inert = (json) =>
  json.replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** It names the key that was sent, unless that one was not enough. */
function curl({ method, url, body, headers, role, status }) {
  return [
    `curl -s ${["GET", "POST"].includes(method) ? "" : `-X ${method} `}${quoted(url)}`,
    role && `-H "Authorization: Bearer $GATEFORMER_${status === 403 ? "WRITE" : role.toUpperCase()}_KEY"`,
    ...Object.entries(headers).map(([name, value]) => `-H ${quoted(`${name}: ${value}`)}`),
    body && `-d ${quoted(inert(body))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}

/** Where the browser withholds the clipboard, as it does over plain HTTP, select what `shown` gives. */
export async function copyText(text, pressed, shown) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    getSelection().selectAllChildren(shown());
    announce(NO_CLIPBOARD);
    return;
  }
  announce("Copied.");
  const label = (pressed.dataset.label ??= pressed.textContent);
  pressed.textContent = "Copied";
  setTimeout(() => (pressed.textContent = label), 1500);
}

export const copy = (request, pressed) => copyText(curl(request), pressed, () => showRequests(request).querySelector("details[open] pre"));

export function showRequests(chosen) {
  const listed = chosen && !requests.includes(chosen) ? [chosen, ...requests] : requests;
  closeDialog(byId("requests")?.closest("dialog"));
  return openDialog("Requests", [
    h("p", { tabindex: -1, autofocus: true }, "What this page has asked of the API, newest first. A copy names the key’s variable, never its value."),
    h("ol", { id: "requests" }, listed.map((request) => row(request, request === chosen))),
  ]);
}

function row(request, chosen) {
  const { method, path, status, ms } = request;
  const outcome = h("span", { class: "faint" }, status ? `${status} · ${Math.round(ms)} ms` : "no answer");
  const summary = h("summary", {}, h("code", {}, `${method} /${path}`), outcome);
  const details = h("details", { open: chosen }, summary, h("pre", { tabindex: 0 }, curl(request)), chosen && h("p", {}, NO_CLIPBOARD));
  return h("li", {}, details, button("Copy as curl", ({ target }) => copy(request, target), { class: "quiet" }));
}
