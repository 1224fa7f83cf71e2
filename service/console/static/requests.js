// The requests that the page has made, each as a curl command.

import { requests } from "./api.js";
import { announce, byId, fill, h } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// As JSON escapes, these mean the same to the service and nothing to a terminal.
const inert = (json) =>
  json.replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

function curl({ method, url, body, keyVariable }) {
  return [
    `curl -s ${method === "PUT" ? "-X PUT " : ""}${quoted(url)}`,
    keyVariable && `-H "Authorization: Bearer $${keyVariable}"`,
    body && "-H 'Content-Type: application/json'",
    body && `-d ${quoted(inert(body))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}

/** Where the browser withholds the clipboard, as it does over plain HTTP, select the command. */
export async function copy(request, button) {
  try {
    await navigator.clipboard.writeText(curl(request));
  } catch {
    showRequests(request);
    getSelection().selectAllChildren(byId("requests").querySelector("details[open] pre"));
    return;
  }
  announce("Copied the request as curl.");
  const label = (button.dataset.label ??= button.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), 1500);
}

export function showRequests(chosen) {
  const listed = chosen && !requests.includes(chosen) ? [chosen, ...requests] : requests;
  fill(byId("requests"), listed.map((request) => row(request, request === chosen)));
  if (!byId("requests-dialog").open) byId("requests-dialog").showModal();
}

function row(request, chosen) {
  const { method, path, status, ms } = request;
  const outcome = status ? `${status} · ${Math.round(ms)} ms` : "no answer";
  return h(
    "li",
    {},
    h(
      "details",
      { open: chosen ? "" : null },
      h("summary", {}, h("code", {}, `${method} /${path}`), h("span", { class: "faint" }, outcome)),
      h("pre", { tabindex: 0 }, curl(request)),
      chosen && h("p", {}, "The browser keeps the clipboard to itself here. Copy the selection."),
    ),
    h("button", { class: "quiet", onclick: ({ target }) => copy(request, target) }, "Copy as curl"),
  );
}
