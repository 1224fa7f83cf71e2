// What the feed page shows, as the address names it.

import { address, go } from "../address.js";
import { announce } from "../dom.js";

const ENCODERS = ["gateformer", "pooled", "both"];
const RANKERS = ["feed", "relevance", "most_read", "newest"];
const LONGEST_HISTORY = 1000;

export const isViewNamed = () => ["encoder", "ranker", "read", "reader"].some((name) => address().has(name));

export function view() {
  const given = isViewNamed() ? address() : new URLSearchParams();
  return {
    read: given.getAll("read").filter(Boolean),
    mute: given.getAll("mute").filter(Boolean),
    reader: given.get("reader") || null,
    encoder: ENCODERS.find((name) => name === given.get("encoder")) ?? ENCODERS[0],
    ranker: RANKERS.find((name) => name === given.get("ranker")) ?? RANKERS[0],
  };
}

/** The two boxes run no model. */
export const isPersonal = ({ ranker }) => ranker === "feed" || ranker === "relevance";

export function change(changes, options) {
  const { read, mute, reader, encoder, ranker } = { ...view(), ...changes };
  const pairs = [
    ["encoder", encoder],
    ["ranker", ranker !== RANKERS[0] && ranker],
    ["reader", reader],
    ...read.slice(-LONGEST_HISTORY).map((id) => ["read", id]),
    ...mute.map((word) => ["mute", word]),
  ];
  go(pairs, options);
}

/** The body of /explain that gives this view. */
export function query({ read, mute, reader, ranker }) {
  return { ...(reader && { user_id: reader }), history: read, ranker, ...(mute.length && { mute }) };
}

const without = (list, unwanted) => list.filter((entry) => entry !== unwanted);

export function read({ id, title }) {
  change({ read: [...without(view().read, id), id] });
  announce(`Read “${title}”.`);
}

export function forget(id) {
  change({ read: without(view().read, id) });
  announce("Removed from the history.");
}

export function mute(word) {
  change({ mute: [...without(view().mute, word), word] });
  announce(`Muted “${word}”.`);
}

export function unmute(word) {
  change({ mute: without(view().mute, word) });
  announce(`“${word}” is no longer muted.`);
}
