// When asked to, the feed reports what is seen and clicked, as a rail on a real page does.

import { call } from "../api.js";
import { byId, uniqueId } from "../dom.js";
import { clearNotice, showFailure } from "../notices.js";

/** Never the reader who is being looked up: an editor's clicks are not theirs. */
const READER = `console-${uniqueId()}`;
const SEEN_FROM = 0.5;

const choice = byId("report");
const unseen = new Map();
const onScreen = new IntersectionObserver(
  (entries) => send(entries.filter((e) => e.intersectionRatio >= SEEN_FROM).flatMap((e) => seen(e.target))),
  { threshold: SEEN_FROM },
);

choice.addEventListener("change", () => {
  clearNotice("events");
  onScreen.disconnect();
  if (choice.checked) for (const card of unseen.keys()) onScreen.observe(card);
});

addEventListener("keylost", () => {
  choice.checked = false; // the next key may neither report, nor see the box to untick it
  forgetCards();
});

export function forgetCards() {
  onScreen.disconnect();
  unseen.clear();
}

/** Watches the card of an answer's item, and returns what to call when it is clicked. */
export function watch(card, { request_id, items }, index) {
  const place = { user_id: READER, article_id: items[index].id, request_id, position: index + 1 };
  const event = (type) => ({ type, ...place, event_id: `${request_id}-${place.position}-${type}` });
  unseen.set(card, event("impression"));
  if (choice.checked) onScreen.observe(card);
  return () => choice.checked && send([...seen(card), event("click")]);
}

/** The card's impression, the first time only. */
function seen(card) {
  const impression = unseen.get(card);
  unseen.delete(card);
  onScreen.unobserve(card);
  return impression ? [impression] : [];
}

async function send(events) {
  if (!events.length) return;
  try {
    await call("POST", "events", { body: { events } });
    clearNotice("events");
  } catch (error) {
    showFailure("events", "Your clicks could not be reported.", error, () => send(events));
  }
}
