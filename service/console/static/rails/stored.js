// Rails as the service stores them.

import { call } from "../api.js";

export const pathOf = (name) => `rails/${encodeURIComponent(name)}`;

/** A copy of the part that can be written. */
export const settingsOf = ({ query, pins, public: isPublic, metadata, variants, when }) =>
  structuredClone({ query, pins, public: isPublic, metadata, variants, when });

/** Whatever the order of their properties. A null counts as absent, as it does in the API. */
export function areSame(first, second) {
  const ordered = (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key] ?? undefined]))
      : value;
  return JSON.stringify(first, ordered) === JSON.stringify(second, ordered);
}

export const startsTest = ({ saved, draft }) => !areSame(saved.variants, draft.variants);

/** `edit` changes the latest settings in place, so that what others changed meanwhile stays. */
export async function changeRail(name, edit) {
  const body = settingsOf(await call("GET", pathOf(name)));
  edit(body);
  await call("PUT", pathOf(name), { body });
}
