// The answer of each rail to which a goal or a reading is credited, perhaps from an earlier page.

import { SERVED, attempt, store, stored } from "./storage.js";

/** An answer that was clicked outlasts later ones, such as those on the way through signing in. */
const HOLD_MS = 43_200_000;

const isHeld = (entry) => Date.now() - entry?.clicked < HOLD_MS;

export class Served {
  #here = {};
  #mayKeep;

  constructor(mayKeep) {
    this.#mayKeep = mayKeep;
  }

  get #kept() {
    return this.#mayKeep() && stored(SERVED);
  }

  get #all() {
    return { ...this.#kept, ...this.#here };
  }

  /** `article` is the item that was clicked, if one was. */
  note({ rail, request_id, servedTo, anonymous }, article) {
    attempt(() => {
      const former = this.#all[rail];
      let entry = { request_id, servedTo, anonymous };
      if (article) {
        const others = (former?.request_id === request_id && former.articles) || [];
        entry = { ...entry, clicked: Date.now(), articles: [...others, article] };
      } else if (isHeld(former)) entry = former;
      this.#here[rail] = entry;
      if (this.#mayKeep()) store(SERVED, { ...this.#kept, [rail]: entry });
    });
  }

  /** The id of the answer in which this reader clicked this article. */
  ledTo(article, reader) {
    const leads = (entry) => isHeld(entry) && entry.servedTo === reader && entry.articles.includes(article);
    return Object.values(this.#all).find(leads)?.request_id;
  }

  /** What a goal says of each answer. An earlier release kept the bare id. */
  forGoal() {
    const fields = (entry) => ({ request_id: entry.request_id ?? entry, served_to: entry.anonymous });
    return Object.values(this.#all).map(fields);
  }

  forget() {
    this.#here = {};
  }
}
