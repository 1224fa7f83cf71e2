// Rails and the site's pins, as the service stores them.

import { Failure } from "../api.js";
import { areSame, copyOf } from "../json.js";

export const pathOf = (name) => `rails/${encodeURIComponent(name)}`;

/** A copy of the part that can be written. */
export const settingsOf = ({ name, test, tests, warnings, degraded, request, ...settings }) => copyOf(settings);

export const startsTest = ({ saved, draft }) => !areSame(saved.variants, draft.variants);

/** Of a rail, or with no name of the site's pins. `edit` changes the latest settings in place. */
export const change = (write, name, edit) =>
  write(name ? pathOf(name) : "pins", async (latest) => {
    if (!latest) throw new Failure(`The rail “${name}” has been deleted.`);
    const body = settingsOf(latest);
    await edit(body);
    return !areSame(body, settingsOf(latest)) && { method: "PUT", body };
  });
