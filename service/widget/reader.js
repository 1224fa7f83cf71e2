// What the rails of one page share: who is reading, and what is reported for them.

import { endReaders, eraseEnded, joinReader, keepReader, keptReader } from "./anonymous.js";
import { Attention } from "./attention.js";
import { getShared, mayPass, post, warn } from "./calls.js";
import { Consent, isLeftOver, memberOf } from "./consent.js";
import { Outbox } from "./outbox.js";
import { parsed, revisited } from "./page.js";
import { Served } from "./served.js";
import { REFUSED, attempt, discard, discardTraces, stored } from "./storage.js";

const NOBODY = {};
/** Has agreed, and has no token yet. */
const NEWCOMER = { id: "new" };
/** Whoever has no token is a passer-by, whose events name nobody. */
const nameOf = ({ id, token }) => token && id;

/** Those that are on the page, in shadow roots too. */
export const rails = new Set();

class Reader {
  #consent = new Consent();
  #turn = parsed;
  /** An `id` and a `token`. An anonymous reader also has their `key` in storage. */
  #who = NOBODY;
  #badToken;
  /** Another tab ended this one's reader. A member's tab would join each new one in turn. */
  #orphaned;
  #outbox = this.#newOutbox();
  #served = new Served(() => this.#keeper);
  #attention = new Attention();
  #viewed;
  #passed;
  /** For each `current` that was asked about, its article's id, if any. */
  #matched = new Map();
  /** Tells this page's events from those of others who got the same answer from a cache. */
  #pageView;

  constructor() {
    // A page that the browser loads on a guess has not been read.
    if (document.prerendering) {
      const shown = new Promise((go) => document.addEventListener("prerenderingchange", go));
      this.#turn = shown.then(() => this.#start()).then(() => parsed);
    } else this.#start();
  }

  #start() {
    eraseEnded().catch(warn);
    this.#consent.listen((agreed) => {
      if (agreed && !this.#who.token) this.#viewed = null;
      this.#resume();
    });
    addEventListener("storage", () => this.#check());
    addEventListener("online", () => this.flush());
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#leave() : this.flush()));
    addEventListener("pagehide", () => {
      this.#leave();
      // Someone else may come back to this page, and the browser shows it as it was left.
      if (this.#who.token) this.#clear();
    });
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

  /** The reader's id, if the browser may keep what they do. */
  get #keeper() {
    return this.#who.token && this.#consent.given && this.#who.id;
  }

  #newOutbox() {
    const outbox = new Outbox(() => this.flush(), () => outbox === this.#outbox && this.#keeper);
    return outbox;
  }

  /** A phone may close a hidden page without a word, so hiding counts as leaving. */
  #leave() {
    this.#attention.end();
    this.flush();
  }

  #clear() {
    for (const rail of rails) rail.clear();
  }

  /** After a change that comes from this page. */
  #resume() {
    this.#check();
    this.#orphaned = false;
    this.#reload();
  }

  #reload() {
    for (const rail of rails) rail.refresh();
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
    attempt(() => this.#outbox.adopt());
    return who;
  }

  /** Nothing of one reader's is left for the next. */
  #startAgain(former) {
    this.#outbox = this.#newOutbox();
    if (former.token) {
      this.#served.forget();
      this.#clear();
    }
    this.#reload();
  }

  async #prepare(signal) {
    const who = this.#check();
    const anonymous = ({ key, id }) => key || (id === NEWCOMER.id && !this.#orphaned);
    if (anonymous(who)) await keepReader(() => anonymous(this.#check()), signal).catch(warn);
    else if (who.token && this.#consent.given) await joinReader(who.token, signal).catch(warn);
    return this.#check();
  }

  /** Fill a rail, and report the view of `query.current`, which the page has shown since `opened`. */
  async recommend(query, opened, signal, cached) {
    const { current } = query;
    const article = this.#matched.has(current) ? this.#matched.get(current) : current;
    if (article && article !== this.#viewed) this.#orphaned = false;
    const who = await this.#prepare(signal);
    const isStill = () => nameOf(this.#check()) === nameOf(who);
    const answer = await this.#ask(who, query, signal, cached).catch((error) => {
      // The view need not wait for the rail. The service will find the article by itself.
      if (mayPass(error) && isStill() && who !== NEWCOMER) this.#view(article, opened, { current });
      throw error;
    });
    this.#matched.set(current, answer.current);
    if (this.#viewed === current) this.#viewed = answer.current;
    if (this.#passed === current) this.#passed = answer.current;
    if (isStill()) {
      this.#view(answer.current, opened, { article_id: answer.current });
      this.#served.note(answer);
    }
    return answer;
  }

  /** Further items for a rail, which are no new view. */
  more(query) {
    return this.#ask(this.#check(), query);
  }

  async #ask(who, query, signal, cached) {
    const { key, token } = who;
    const shared = cached && !token && !query.exclude.length && !query.follow && (await getShared(query, signal));
    if (shared) this.#pageView ??= Math.random().toString(36).slice(2);
    // In a test each view draws its own variant.
    const own = () => post("recommend", { ...query, token }, signal);
    const answer = shared && !shared.variant ? shared : await own().catch((error) => {
      if (error.status === 401) this.#reject(key, token);
      throw error;
    });
    return { ...answer, servedTo: nameOf(who), anonymous: key && memberOf(token) };
  }

  /** The rails load again without this token. Only the page's first is replaced by a new one. */
  #reject(key, token) {
    if (key && !this.#badToken) discard(key);
    this.#badToken = token;
    this.#resume();
  }

  /** A view counts once, so it never passes to the next reader. `named` is how events name it. */
  #view(article, opened, named) {
    const id = nameOf(this.#who);
    if (!article || article === this.#viewed) return;
    if (id ? isLeftOver(opened) : article === this.#passed) return;
    if (id) this.#viewed = article;
    else this.#passed = article;
    // Nothing is kept that could tell a passer-by's second view, so a reload is taken for one.
    if (!id && revisited && opened === performance.timeOrigin) return;
    const dwell = { type: "dwell", ...named, request_id: this.#served.ledTo(article, id) };
    this.#attention.start(article, (seconds) => this.#report(id, { ...dwell, seconds }));
    this.#report(id, { type: "click", ...named, new_tab: history.length < 2 || undefined });
    this.flush();
  }

  /** The page no longer shows this article. */
  closed(article) {
    if (article && article === this.#attention.article) this.#leave();
  }

  /** What was done with an item of an `answer`. */
  async report(answer, event) {
    const { servedTo, request_id } = answer;
    if (event.type === "undismiss") await this.#outbox.landed; // or it could overtake the dismissal
    if (event.type === "click") this.#served.note(answer, event.article_id);
    this.#report(servedTo, { ...event, request_id });
    if (event.type !== "impression") this.flush();
  }

  #report(id, event) {
    if (id !== nameOf(this.#who)) return;
    if (id || (!event.type.endsWith("dismiss") && this.#consent.countsPassersBy)) this.#outbox.add(event);
  }

  flush() {
    const who = this.#check();
    return this.#outbox.send(who, this.#pageView);
  }

  async goal(name) {
    const id = nameOf(await this.#prepare());
    for (const fields of this.#served.forGoal()) this.#report(id, { type: "goal", name, ...fields });
    await this.flush();
  }

  signOut() {
    this.#consent.signOut();
    this.#resume();
  }

  async erase() {
    const [token, { landed }] = [this.#consent.member, this.#outbox];
    this.#attention.end();
    this.#startAgain(this.#who);
    // A member's events could arrive after the erasure. `sendAs` sees to an anonymous reader's.
    if (token) await landed;
    discardTraces();
    if (token) await post("readers/erase", { token });
    await Promise.all([eraseEnded(), endReaders()]);
    this.#resume();
  }
}

export const reader = new Reader();
