// Who is signed in, and the dialog in which they give a key or forget it.

import { access, call, useKey } from "./api.js";
import { openForm } from "./dialog.js";
import { byId, fill } from "./dom.js";
import { field } from "./fields.js";

const CHECK_EVERY_MS = 30_000;

export function askForKey() {
  if (document.querySelector("dialog[open] [name=key]")) return;
  const given = {};
  const secret = { type: "password", pattern: "[ -~]*", title: "A key has only letters, digits and ASCII signs." };
  openForm({
    title: "Key",
    note: "Give your own editor’s key, or the service’s read or write key. It stays in this tab. Leave it empty to sign out.",
    fields: field(given, "key", "Your key", secret),
    action: "Use this key",
    act: (_, signal) => useKey(given.key ?? "", (method, path, options) => call(method, path, { ...options, signal })),
  });
}

/** The style sheet hides whatever `data-needs` more than this role. */
export function showAccess() {
  document.body.dataset.role = access.role;
  fill(byId("who"), access.key && `: ${access.name.replace(/ key$/, "")}`);
}

// A key that is withdrawn must not leave its pages on an idle screen. `call` sees to a refusal.
setInterval(() => access.key && call("GET", "me", { unrecorded: true }).catch(() => {}), CHECK_EVERY_MS);
