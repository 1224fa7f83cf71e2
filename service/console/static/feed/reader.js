// The dialog that looks up a reader.

import { call, Failure } from "../api.js";
import { openForm } from "../dialog.js";
import { field } from "../fields.js";
import { change } from "./view.js";

export function lookUpReader() {
  const body = { k: 1 };
  openForm({
    title: "Look up a reader",
    note: "See the keywords and the feed that a reader’s stored clicks give. Nothing that you click is recorded as theirs.",
    fields: field(body, "user_id", "Reader’s id", { kind: "id", required: true, placeholder: "reader-1" }),
    action: "Show their feed",
    async act(_, signal) {
      const answer = await call("POST", "explain", { body, signal });
      if (!answer.history.length && !answer.degraded.length) {
        throw Failure.of("user_id", "This reader has no stored click on any article in the catalogue.");
      }
      change({ reader: body.user_id, read: [], mute: [] });
    },
  });
}
