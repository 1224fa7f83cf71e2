// <gateformer-rail rail="home" current="story-41">

import { PATIENCE_MS, mayPass, retryLater, warn } from "./calls.js";
import { element } from "./card.js";
import { openedAt, thisPage } from "./page.js";
import { ATTRIBUTES, fitting, queryOf } from "./query.js";
import { rails, reader } from "./reader.js";
import { Row } from "./row.js";
import { STYLE, adopt } from "./style.js";

const MOST_TRIES = 4;
const ARTICLE_PAGE = '[property="og:type"][content=article]';

export class Rail extends HTMLElement {
  static observedAttributes = ATTRIBUTES;
  #row = new Row(this, (...ids) => this.#more(ids));
  #asked = 0;
  #query = {};
  #answer = {};
  #opened;

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    adopt(root, STYLE);
    root.append(this.#row.list, element("slot", {}), element("div", {}));
  }

  connectedCallback() {
    rails.add(this);
    this.refresh();
  }

  disconnectedCallback() {
    rails.delete(this);
    // One that is only being moved is back by then. Another may return for another reader.
    queueMicrotask(() => {
      if (this.isConnected) return;
      this.#leaveArticle();
      this.clear();
    });
  }

  attributeChangedCallback(name, before, now) {
    if (before === now) return;
    if (name === "current") this.#opened = openedAt(!before);
    this.refresh();
  }

  /** Take away what was shown to a reader, and ignore any answer that is on its way. */
  clear() {
    this.#asked++;
    this.#row.dismissed.clear();
    this.#row.show({ wanted: [] });
    this.removeAttribute("state");
  }

  /** Ask again. Calls that come together make one request. */
  refresh() {
    return this.#load(1);
  }

  #load(tries) {
    const asked = ++this.#asked;
    const stale = () => asked !== this.#asked || !this.isConnected;
    return reader.inTurn(async () => {
      if (stale()) return;
      try {
        const answer = await this.#ask();
        if (stale()) return;
        this.#answer = answer;
        this.#row.show(answer, answer.wanted.length ? "ready" : "empty");
        for (const rail of rails) rail.#row.withdraw(answer.current);
      } catch (error) {
        warn(error);
        if (stale()) return;
        this.#row.show({ wanted: [] }, "failed");
        const again = () => stale() || this.#load(tries + 1);
        if (mayPass(error) && tries < MOST_TRIES) retryLater(again, tries);
      }
    });
  }

  async #ask() {
    const given = this.getAttribute("current");
    const { current, opened } = given === null ? thisPage() : { current: given || undefined, opened: this.#opened };
    if (current !== this.#query.current) this.#leaveArticle();
    this.#query = { current, ...queryOf(this) };
    const signal = AbortSignal.timeout(+this.getAttribute("timeout") || PATIENCE_MS);
    const cached = this.hasAttribute("cached");
    const answer = await this.#without([], (query) => reader.recommend(query, opened, signal, cached));
    if (current && !answer.current && (given || document.querySelector(ARTICLE_PAGE))) {
      warn(`current "${current}" is no article's id or url, so this rail is a general one`);
    }
    return answer;
  }

  #more(ids) {
    const cursor = this.#answer.next_cursor;
    if (cursor) return this.#without(ids, (query) => reader.more({ ...query, cursor }));
  }

  /** The answer's `wanted` items are not among these ids, nor anywhere else on the page. */
  async #without(ids, ask) {
    const taken = this.#others.flatMap((other) => [...other.#row.ids, ...other.#row.dismissed, other.#article]);
    const listed = this.getAttribute("exclude")?.match(/\S+/g) ?? [];
    const unwanted = new Set([...ids, ...this.#row.dismissed, ...taken, ...listed].filter(Boolean));
    const answer = await ask({ ...this.#query, exclude: fitting([...unwanted]) });
    return { ...answer, wanted: answer.items.filter(({ id }) => !unwanted.has(id)) };
  }

  get #others() {
    return [...rails].filter((other) => other !== this);
  }

  get #article() {
    return this.#answer.current ?? this.getAttribute("current");
  }

  /** Its article is no longer being read, unless another rail is still under it. */
  #leaveArticle() {
    const { current } = this.#answer;
    this.#answer = {};
    if (!this.#others.some((other) => other.#article === current)) reader.closed(current);
  }
}
