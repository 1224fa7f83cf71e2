// The dialog in which an editor gives a key, or forgets it.

import { useKey } from "./api.js";
import { openForm } from "./dialog.js";
import { field } from "./fields.js";

export function askForKey() {
  if (document.querySelector("dialog[open] [name=key]")) return;
  const given = {};
  const secret = { type: "password", pattern: "[ -~]*", title: "A key has only letters, digits and ASCII signs." };
  openForm({
    title: "Key",
    note: "A service with keys needs its read key to show a feed, and its write key for all else. The key stays in this tab. Leave it empty to forget it.",
    fields: field(given, "key", "Bearer key", secret),
    action: "Use this key",
    act: (signal) => useKey(given.key ?? "", signal),
  });
}
