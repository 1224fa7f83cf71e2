// All that the browser keeps. Tabs share it, so it is read each time, and no page holds a copy.

import { ROUTES, warn } from "./calls.js";

const keyOf = (name) => `gateformer-${name} ${ROUTES}`;

// These need consent.
export const READER = keyOf("reader");
export const SERVED = keyOf("served");
export const SENDING = keyOf("sending");
export const UNSENT = keyOf("unsent");
// These hold a time, and name nobody.
export const REFUSED = keyOf("refused");
export const SIGNED_OUT = keyOf("signed-out");

export const store = (key, value) => localStorage.setItem(key, JSON.stringify(value));
export const discard = (key) => localStorage.removeItem(key);

export function stored(key) {
  const text = localStorage.getItem(key);
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** A key that no other tab writes. Such keys sort by age. */
export const newKey = (prefix) => `${prefix} ${Date.now()} ${Math.random()}`;

export function keysOf(prefix) {
  return Object.keys(localStorage).filter((key) => key.startsWith(prefix)).sort();
}

/** What a reader has done. Their token goes once they are erased. */
export const discardTraces = () => [SERVED, ...keysOf(UNSENT)].forEach(discard);

/** Storage may be blocked or full, and the rail is still worth showing. */
export function attempt(work) {
  try {
    return work();
  } catch (error) {
    warn(error);
  }
}
