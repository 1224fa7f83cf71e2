// Events until the service has them. Each has an id, so it counts once however often it is sent.

import { sendAs } from "./anonymous.js";
import { FLIGHT_MS, mayPass, post, retryLater, warn } from "./calls.js";
import { UNSENT, attempt, discard, keysOf, store, stored } from "./storage.js";

const BATCH_MS = 200;
const MOST_EVENTS = 50;
/** Starts each id, so that events which are kept stay in order. */
let serial = 0;

const keyOf = (event) => `${UNSENT} ${event.event_id}`;

/** One reader's, or a passer-by's. */
export class Outbox {
  #waiting = [];
  #failures = 0;
  #timer;
  #flush;
  #keeper;
  /** Settles when nothing is on its way. */
  landed;

  /** `keeper` gives the reader's id, for as long as the browser may keep their events. */
  constructor(flush, keeper) {
    this.#flush = flush;
    this.#keeper = keeper;
  }

  /** Take over what earlier pages could not send. */
  adopt() {
    const reader = this.#keeper();
    for (const key of reader ? keysOf(UNSENT) : []) {
      const [owner, event] = stored(key) ?? [];
      if (owner === reader) this.#queue(event);
      else discard(key);
    }
  }

  add(fields) {
    serial = Math.max(serial + 1, Date.now());
    const event = { ...fields, event_id: `${serial} ${Math.random()}` };
    // A click ends its page, which may never learn that the report failed.
    if (this.#failures || (event.request_id && event.type !== "impression")) this.#keep(event);
    this.#queue(event);
  }

  #queue(event) {
    if (this.#waiting.push(event) === 1) setTimeout(this.#flush, BATCH_MS);
  }

  #keep(event) {
    attempt(() => this.#keeper() && store(keyOf(event), [this.#keeper(), event]));
  }

  send(who, view) {
    clearTimeout(this.#timer);
    while (this.#waiting.length) {
      const events = this.#waiting.splice(0, MOST_EVENTS);
      const send = () => this.#post(events, { token: who.token, view, events });
      this.landed = Promise.all([this.landed, (who.key ? sendAs(who, send) : send()).catch(warn)]);
    }
    return this.landed;
  }

  async #post(events, body) {
    try {
      const { refused } = await post("events", body, AbortSignal.timeout(FLIGHT_MS));
      this.#failures = 0;
      if (refused && events.some(({ name }) => name)) warn("a goal was refused");
    } catch (error) {
      if (mayPass(error)) {
        this.#putBack(events);
        throw error;
      }
      warn(error);
    }
    if (body.token) attempt(() => events.map(keyOf).forEach(discard));
  }

  #putBack(events) {
    events.forEach((event) => this.#keep(event));
    this.#waiting.unshift(...events);
    clearTimeout(this.#timer);
    this.#timer = retryLater(this.#flush, ++this.#failures);
  }
}
