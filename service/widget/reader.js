// What the rails of one page share: who is reading, and the events that wait to be sent.

import { endReaders, eraseEnded, joinReader, keepReader, keptReader, sendAs } from "./anonymous.js";
import { FLIGHT_MS, getShared, post, warn } from "./calls.js";
import { Consent, isLeftOver, memberOf, revisited } from "./consent.js";
import { REFUSED, SERVED, attempt, discard, store, stored } from "./storage.js";

const BATCH_MS = 200;
const NOBODY = {};
/** Has agreed, and has no token yet. */
const NEWCOMER = { id: "new" };
/** Whoever has no token is a passer-by, whose events name nobody. */
const nameOf = ({ id, token }) => token && id;

export const rails = () => [...document.querySelectorAll("gateformer-rail")];

class Reader {
  #consent = new Consent();
  #turn = Promise.resolve();
  /** An `id` and a `token`. An anonymous reader also has their `key` in storage. */
  #who = NOBODY;
  #badToken;
  /** Another tab ended this one's reader. A member's tab would join each new one in turn. */
  #orphaned;
  #batch = [];
  #sent;
  #viewed;
  #passed;
  /** For each `current` that was asked about, its article's id, if any. */
  #matched = new Map();
  /** Tells this page's events from those of others who got the same answer from a cache. */
  #pageView;
  #served = {};

  constructor() {
    // A page that the browser loads on a guess has not been read.
    if (document.prerendering) {
      const shown = new Promise((go) => document.addEventListener("prerenderingchange", go));
      this.#turn = shown.then(() => this.#start());
    } else this.#start();
  }

  #start() {
    eraseEnded().catch(warn);
    this.#consent.listen((agreed) => {
      if (agreed && !this.#who.token) this.#viewed = null;
      this.#resume();
    });
    addEventListener("storage", () => this.#check());
    document.addEventListener("visibilitychange", () => this.flush());
    // Someone else may come back to this page, and the browser shows it as it was left.
    addEventListener("pagehide", () => this.#who.token && this.#clear());
    addEventListener("pageshow", ({ persisted }) => {
      if (!persisted) return;
      this.#viewed = null; // coming back is another view
      this.#resume();
    });
  }

  /** One thing at a time, so that a rail knows what the others show. */
  inTurn(work) {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  #clear() {
    for (const rail of rails()) rail.clear?.();
  }

  /** After a change that comes from this page. */
  #resume() {
    this.#check();
    this.#orphaned = false;
    this.#reload();
  }

  #reload() {
    for (const rail of rails()) rail.refresh?.();
  }

  #identify() {
    const kept = keptReader();
    endReaders(stored(REFUSED) ? null : kept).catch(warn);
    const { member, given, refused } = this.#consent;
    const token = member ?? kept?.token;
    if (refused || (token && token === this.#badToken)) return NOBODY;
    if (member) return { id: `member ${memberOf(member)}`, token };
    if (!given) return NOBODY;
    return kept ? { ...kept, id: kept.key } : NEWCOMER;
  }

  /** Who is reading now. Another tab can change that, so it is asked before each use. */
  #check() {
    const before = this.#who;
    const who = (this.#who = attempt(() => this.#identify()) ?? NOBODY);
    if (who.id === before.id || (before === NEWCOMER && who.key)) return who;
    // Another tab made a reader just before this one did, and the view belongs to that one.
    if (who.key < before.key) this.#viewed = null;
    this.#orphaned = before.key && who === NEWCOMER;
    this.#startAgain(before);
    return who;
  }

  /** Nothing of one reader's is left for the next. */
  #startAgain(former) {
    this.#batch = [];
    this.#served = {};
    if (former.token) this.#clear();
    this.#reload();
  }

  async #prepare(signal) {
    const who = this.#check();
    const anonymous = ({ key, id }) => key || (id === NEWCOMER.id && !this.#orphaned);
    if (anonymous(who)) await keepReader(() => anonymous(this.#check()), signal).catch(warn);
    else if (who.token && this.#consent.given) await joinReader(who.token, signal).catch(warn);
    return this.#check();
  }

  /** `opened` is when the page came to show `query.current`. */
  async recommend(query, opened, signal, cached) {
    const article = this.#matched.has(query.current) ? this.#matched.get(query.current) : query.current;
    if (article && article !== this.#viewed) this.#orphaned = false;
    const who = await this.#prepare(signal);
    const [{ key, token }, id] = [who, nameOf(who)];
    const shared = cached && !token && !query.exclude.length && (await getShared(query, signal));
    if (shared) this.#pageView ??= Math.random().toString(36).slice(2);
    // In a test each view draws its own variant.
    const own = () => post("recommend", { ...query, token }, signal);
    const answer = shared && !shared.variant ? shared : await own().catch((error) => {
      if (error.status === 401) this.#reject(key, token);
      throw error;
    });
    this.#matched.set(query.current, answer.current);
    if (nameOf(this.#check()) === id) {
      if (token) this.#view(id, answer.current, opened);
      else this.#pass(answer.current, opened);
      this.#remember(query.rail, answer.request_id);
    }
    return { ...answer, servedTo: id };
  }

  /** The rails load again without this token. Only the page's first is replaced by a new one. */
  #reject(key, token) {
    if (key && !this.#badToken) discard(key);
    this.#badToken = token;
    this.#resume();
  }

  /** A view counts once, so it never passes to the next reader. */
  #view(id, article, opened) {
    if (!article || article === this.#viewed || isLeftOver(opened)) return;
    this.#viewed = article;
    this.report(id, { type: "click", article_id: article });
    this.flush();
  }

  /** Nothing is kept that could tell a passer-by's second view, so a reload is taken for one. */
  #pass(article, opened) {
    if (!article || article === this.#viewed || article === this.#passed) return;
    this.#passed = article;
    if (revisited && opened === performance.timeOrigin) return;
    this.report(undefined, { type: "click", article_id: article });
    this.flush();
  }

  /** A goal is credited to the rails that came before it, perhaps on other pages. */
  #remember(rail, requestId) {
    this.#served[rail] = requestId;
    if (this.#who.token && this.#consent.given) {
      attempt(() => store(SERVED, { ...stored(SERVED), [rail]: requestId }));
    }
  }

  report(id, event) {
    if (id !== nameOf(this.#who)) return;
    if (!id && (event.type === "dismiss" || !this.#consent.countsPassersBy)) return;
    if (this.#batch.push(event) === 1) setTimeout(() => this.flush(), BATCH_MS);
  }

  flush() {
    const who = this.#check();
    const events = this.#batch.splice(0);
    if (!events.length) return;
    const body = { token: who.token, view: this.#pageView, events };
    const send = () => post("events", body, AbortSignal.timeout(FLIGHT_MS));
    const sent = (who.key ? sendAs(who, send) : send()).catch(warn);
    if (!who.key) this.#sent = Promise.all([this.#sent, sent]);
    return sent;
  }

  async goal(name) {
    const id = nameOf(await this.#prepare());
    const earlier = id && this.#consent.given ? stored(SERVED) : {};
    for (const request_id of Object.values({ ...earlier, ...this.#served })) {
      this.report(id, { type: "goal", name, request_id });
    }
    await this.flush();
  }

  signOut() {
    this.#consent.signOut();
    this.#resume();
  }

  async erase() {
    const token = this.#consent.member;
    this.#startAgain(this.#who);
    await this.#sent; // or a member's events could arrive after the erasure
    if (token) await post("readers/erase", { token });
    discard(SERVED);
    await Promise.all([eraseEnded(), endReaders()]);
    this.#resume();
  }
}

export const reader = new Reader();
