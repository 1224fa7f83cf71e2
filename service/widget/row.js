// A rail's cards, and what a reader does with them.

import { warn } from "./calls.js";
import { element, fill, plainCard, undoButton, webAddress } from "./card.js";
import { unwatch, watch } from "./impressions.js";
import { languageOf } from "./query.js";
import { reader } from "./reader.js";
import { PAGE_STYLE, adopt } from "./style.js";

/** A press so soon after a dismissal or its undoing is the second half of a double click. */
const SETTLE_MS = 700;

/** Pictures shrink into room that the page has set aside. With none they have their full height. */
const hasRoom = (rail) => rail.offsetHeight + 1 > 12 * parseFloat(getComputedStyle(rail).fontSize);
const hasFocus = (node) => node.matches(":focus-within");
const focus = (node) => node?.focus({ preventScroll: true });

export class Row {
  list = element("div", { part: "list", role: "list", hidden: "" }, element("slot", { name: "items" }));
  dismissed = new Set();
  /** For each card, its article's `id` and ways to report on it. A gap has none of these. */
  #cards = new Map();
  #rail;
  #more;
  #pictured;
  #undo;
  #settled = 0;

  /** `more` gives an answer with further items, if there are any, and none with the given ids. */
  constructor(rail, more) {
    this.#rail = rail;
    this.#more = more;
    // On the way down, so that it comes before the handlers of the site's own links.
    for (const type of ["click", "auxclick"]) {
      this.list.addEventListener(type, (event) => this.#pressed(event), true);
    }
  }

  get ids() {
    return [...this.#cards.values()].map(({ id }) => id);
  }

  get #template() {
    return this.#rail.querySelector(":scope > template");
  }

  show(answer, state) {
    const [rail, template, { wanted }] = [this.#rail, this.#template, answer];
    const focused = hasFocus(rail);
    for (const card of this.#cards.keys()) this.#remove(card);
    this.#pictured = wanted.some((item) => webAddress(item.metadata.image));
    if (this.list.hidden) rail.toggleAttribute("tall", this.#pictured && !template && !hasRoom(rail));
    for (const item of wanted) {
      const card = this.#newCard();
      // The site's own markup stays in the page, where its style sheets reach.
      (template ? rail : this.list).append(card);
      this.#fill(card, item, answer);
    }
    this.list.hidden = !wanted.length;
    rail.setAttribute("state", state);
    if (focused) focus(([...this.#cards.keys()][0] ?? rail).querySelector("[href]"));
  }

  /** An article that the page has opened without loading anew is offered no more. */
  withdraw(article) {
    for (const [card, { id }] of this.#cards) if (id && id === article) this.#replace(card);
  }

  #newCard() {
    const card = element("div", { part: "item", role: "listitem", slot: "items" });
    this.#cards.set(card, {});
    return card;
  }

  #fill(card, item, answer) {
    const [{ id, title }, template, sent] = [item, this.#template, new Set()];
    const position = answer.items.indexOf(item) + 1;
    const report = (type) => reader.report(answer, { type, article_id: id, position });
    const once = (type) => sent.has(type) || (sent.add(type), report(type));
    if (template) adopt(this.#rail.getRootNode(), PAGE_STYLE);
    card.prepend(...(template ? [document.importNode(template.content, true)] : plainCard()));
    fill(card, item, this.#pictured, languageOf(this.#rail));
    this.#cards.set(card, { id, title, report, once });
    watch(card, () => once("impression"));
  }

  #remove(card) {
    unwatch(card);
    this.#cards.delete(card);
    card.remove();
  }

  /** Returns the gap that it leaves, which the next story fills. */
  #replace(card) {
    const [gap, { id }] = [this.#newCard(), this.#cards.get(card)];
    card.before(gap);
    gap.tabIndex = -1;
    if (hasFocus(card)) focus(gap);
    this.#remove(card);
    const refill = async () => {
      const answer = gap.isConnected && (await this.#more(id, ...this.ids));
      if (gap.isConnected && answer?.wanted[0]) this.#fill(gap, answer.wanted[0], answer);
    };
    reader.inTurn(refill).catch(warn);
    return gap;
  }

  #dismiss(card) {
    const held = this.#cards.get(card);
    const gap = this.#replace(card);
    this.#settled = Date.now() + SETTLE_MS;
    this.dismissed.add(held.id);
    held.report("dismiss");
    this.#undo?.remove();
    this.#undo = undoButton(this.#rail, held.title, languageOf(this.#rail));
    gap.append(this.#undo);
    focus(this.#undo);
    this.#undo.onclick = () => {
      this.#settled = Date.now() + SETTLE_MS;
      this.dismissed.delete(held.id);
      held.report("undismiss");
      gap.before(card);
      this.#remove(gap);
      this.#cards.set(card, held);
      focus(card.querySelector("[href]"));
    };
  }

  #pressed(event) {
    const { target, button } = event;
    const [dismissing, early] = [target.closest("[part~=dismiss]"), Date.now() < this.#settled];
    if (dismissing || early) {
      event.preventDefault(); // the button may be inside a link
      event.stopPropagation();
    }
    const meant = dismissing ? !button : button < 2 && target.closest("[part~=link][href]");
    if (early || !meant) return;
    const [card, { id, once }] = [...this.#cards].find(([each]) => each.contains(target));
    once("impression"); // it was seen, however briefly
    if (dismissing) return this.#dismiss(card);
    once("click");
    // A single-page app's router takes the click, and the rail stays.
    setTimeout(() => event.defaultPrevented && this.withdraw(id));
  }
}
