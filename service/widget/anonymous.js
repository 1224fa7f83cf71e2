// The browser's anonymous reader, from its first token until the service has erased it.
//
// Tabs cannot take turns, since a site on plain http has no locks. So each new reader gets a key
// of its own, and no token is overwritten. The oldest is the reader. Any other is *ended*: it
// loses its `at`, and keeps its token only to be erased with.

import { FLIGHT_MS, post, unlessRefused, warn } from "./calls.js";
import { READER, SENDING, discard, keysOf, newKey, store, stored } from "./storage.js";

export const DAY_MS = 86_400_000;

const entries = () => keysOf(READER).map((key) => ({ ...stored(key), key }));

export const keptReader = () => entries().find(({ at }) => at);

/** Make the reader, or renew their token, if that is due and still `wanted` afterwards. */
export async function keepReader(wanted, signal) {
  const kept = keptReader();
  if (kept && Date.now() - kept.at < DAY_MS) return;
  const renew = () => post("readers", { token: kept.token }, signal).catch(unlessRefused);
  const { token } = (kept && (await renew())) || (await post("readers", {}, signal));
  // The service stores nothing for a token until it is used, so this one can just be dropped.
  if (wanted() && keptReader()?.key === kept?.key) {
    store(kept?.key ?? newKey(READER), { token, at: Date.now() });
  }
}

export async function joinReader(token, signal) {
  const kept = keptReader();
  if (!kept) return;
  await post("readers/join", { token, anonymous_token: kept.token }, signal);
  endReaders().catch(warn); // another tab may have reported for them meanwhile
}

/** End every reader but the one that is `spared`, and erase them. */
export async function endReaders(spared) {
  const ending = entries().filter(({ at, key }) => at && key !== spared?.key);
  for (const { key, token } of ending) store(key, { token });
  if (ending.length) await eraseEnded();
}

export async function eraseEnded() {
  for (const key of keysOf(SENDING)) {
    if (Math.abs(Date.now() - stored(key)) >= FLIGHT_MS) discard(key);
  }
  for (const ended of entries().filter(({ at }) => !at)) await eraseOne(ended);
}

/** The token stays until the service has erased its reader, with no event still on its way. */
async function eraseOne({ key, token }) {
  const overtaken = keysOf(`${SENDING} ${key}`).length;
  if (token) await post("readers/erase", { token }).catch(unlessRefused);
  if (overtaken) setTimeout(() => eraseEnded().catch(warn), FLIGHT_MS);
  else discard(key);
}

/** Events may arrive after their reader's erasure. The note covers a page that is gone by then. */
export async function sendAs({ key, token }, send) {
  const note = newKey(`${SENDING} ${key}`);
  store(note, Date.now());
  await send();
  discard(note);
  if (stored(key)?.at) return;
  store(key, { token });
  await eraseEnded();
}
