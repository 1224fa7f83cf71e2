// <gateformer-rail rail="home" current="story-41">

import { PATIENCE_MS, warn } from "./calls.js";
import { STYLE, element, fill, languageOf, plainCard, webAddress } from "./card.js";
import { rails, reader } from "./reader.js";

const SEEN_MS = 1000;
const ADDRESS = location.href;
const LONGEST_ID = 2048;
let page;

/** This page's address as a `current`, and when it was `opened`. A fragment may hold a secret. */
function thisPage() {
  const canonical = document.querySelector("link[rel~=canonical i]")?.href;
  const address = (canonical || location.href).replace(/#(?![/!]).*/, "");
  const opened = !page && location.href === ADDRESS ? performance.timeOrigin : Date.now();
  if (address !== page?.address) page = { address, opened };
  return { current: address.length > LONGEST_ID ? undefined : address, opened: page.opened };
}

export class Rail extends HTMLElement {
  static observedAttributes = ["rail", "current", "exclude"];
  #own = element("slot", {});
  #list = element("div", { part: "list", role: "list", hidden: "" });
  #cards = new Map();
  #dismissed = [];
  #asked = 0;
  #opened;
  #article;
  #onScreen = new IntersectionObserver((changes) => this.#time(changes), { threshold: 0.5 });

  constructor() {
    super();
    const [root, sheet] = [this.attachShadow({ mode: "open" }), new CSSStyleSheet()];
    sheet.replaceSync(STYLE); // a strict Content-Security-Policy would refuse a <style>
    root.adoptedStyleSheets = [sheet];
    root.append(this.#own, this.#list);
    this.#list.append(element("slot", { name: "items" }));
  }

  connectedCallback() {
    addEventListener("resize", this.#fit);
    document.addEventListener("visibilitychange", this.#watch);
    this.refresh();
  }

  disconnectedCallback() {
    removeEventListener("resize", this.#fit);
    document.removeEventListener("visibilitychange", this.#watch);
  }

  attributeChangedCallback(name, before, now) {
    if (before === now) return;
    const asLoaded = !before && location.href === ADDRESS;
    if (name === "current") this.#opened = asLoaded ? performance.timeOrigin : Date.now();
    this.refresh();
  }

  /** Take away what was shown to a reader, and ignore any answer that is on its way. */
  clear() {
    this.#asked++;
    this.#dismissed = [];
    this.#show({ items: [] });
    this.removeAttribute("state");
  }

  /** Ask again. Calls that come together make one request. */
  refresh() {
    const asked = ++this.#asked;
    const stale = () => asked !== this.#asked || !this.isConnected;
    return reader.inTurn(async () => {
      if (stale()) return;
      const [rail, given] = ["rail", "current"].map((name) => this.getAttribute(name) || undefined);
      const { current, opened } = this.hasAttribute("current") ? { current: given, opened: this.#opened } : thisPage();
      const others = rails().filter((other) => other !== this && #cards in other);
      const listed = this.getAttribute("exclude")?.match(/\S+/g) ?? [];
      const exclude = [...listed, ...this.#dismissed, ...others.flatMap((other) => other.#taken)];
      try {
        const signal = AbortSignal.timeout(+this.getAttribute("timeout") || PATIENCE_MS);
        const query = { rail, current, exclude, language: languageOf(this) };
        const answer = await reader.recommend(query, opened, signal, this.hasAttribute("cached"));
        if (current && !answer.current && (given || document.querySelector('[property="og:type"][content=article]'))) {
          warn({ message: `current "${current}" is no article's id or url, so this rail is a general one` });
        }
        if (!stale()) this.#show(answer);
      } catch (error) {
        warn(error);
        if (!stale()) this.#show({ items: [] }, "failed");
      }
    });
  }

  get #taken() {
    const shown = [...this.#cards.values()].map(({ id }) => id);
    return [...shown, ...this.#dismissed, this.#article ?? this.getAttribute("current")].filter(Boolean);
  }

  #show({ items, request_id, servedTo, current }, state = items.length ? "ready" : "empty") {
    this.#article = this.hasAttribute("current") ? current : null;
    for (const card of this.#cards.keys()) this.#remove(card);
    const template = this.querySelector(":scope > template");
    const pictured = items.some((item) => webAddress(item.metadata.image));
    items.forEach((item, index) => {
      const content = template ? [document.importNode(template.content, true)] : plainCard();
      const card = element("div", { part: "item", role: "listitem", slot: "items" }, ...content);
      const sent = new Set();
      const once = (type) => {
        if (sent.has(type)) return;
        sent.add(type);
        reader.report(servedTo, { type, article_id: item.id, request_id, position: index + 1 });
      };
      fill(card, item, pictured, languageOf(this));
      card.onclick = card.onauxclick = (event) => this.#pressed(card, event);
      this.#cards.set(card, { id: item.id, once });
      // The site's own markup stays in the page, where its style sheets reach.
      (template ? this : this.#list).append(card);
    });
    this.#fit();
    this.#watch();
    this.setAttribute("state", state);
  }

  #remove(card) {
    clearTimeout(this.#cards.get(card).timer);
    this.#onScreen.unobserve(card);
    this.#cards.delete(card);
    card.remove();
  }

  /** The rail lies over the element's own children, so nothing moves, unless it needs more room. */
  #fit = () => {
    const [list, own, any] = [this.#list, this.#own, this.#cards.size > 0];
    list.hidden = !any;
    list.className = "fitted";
    own.hidden = false;
    own.style.visibility = any ? "hidden" : "";
    if (list.scrollHeight > list.clientHeight + 1) {
      list.className = "";
      own.hidden = true;
    }
  };

  /** The clock of each impression starts again, and runs only while the tab is in view. */
  #watch = () => {
    this.#onScreen.disconnect();
    for (const [card, { timer }] of this.#cards) {
      clearTimeout(timer);
      if (!document.hidden) this.#onScreen.observe(card);
    }
  };

  #time(changes) {
    for (const { target, intersectionRatio } of changes) {
      const item = this.#cards.get(target);
      clearTimeout(item?.timer);
      if (item && intersectionRatio >= 0.5) item.timer = setTimeout(item.once, SEEN_MS, "impression");
    }
  }

  #pressed(card, { target, button }) {
    const { id, once } = this.#cards.get(card);
    const dismissed = !button && target.closest("[part~=dismiss]");
    if (!dismissed && !(button < 2 && target.closest("[part~=link][href]"))) return;
    once("impression"); // it was seen, however briefly
    once(dismissed ? "dismiss" : "click");
    reader.flush();
    if (!dismissed) return;
    const cards = [...this.#cards.keys()];
    const next = cards[cards.indexOf(card) + 1] ?? cards.at(-2);
    this.#dismissed.push(id);
    this.#remove(card);
    this.#fit();
    (next ?? this).querySelector("[href], button")?.focus();
  }
}
