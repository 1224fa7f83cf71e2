// The articles: the list to search and pick from, and the full text of those that were read.

import { hasPassed } from "../api.js";
import { findArticle, forEachInTurn, hasPath, known, listArticles } from "../articles/lookup.js";
import { toolsButton } from "../articles/tools.js";
import { badge, button, byId, delayed, fill, h, whole } from "../dom.js";
import { loader } from "../loading.js";
import { forget, read, view } from "./view.js";

const PAGE = 30;

const form = byId("search");
let listed = [];
let next = null;

/** Makes the articles of an answer's history `known`. One that cannot be fetched is shown by its title. */
export function learnTexts(history, ask) {
  const fits = ({ id, title, keywords }, held = known.get(id)) =>
    held?.title === title && "abstract" in held && keywords.every(({ field, word }) => held[field].includes(word));
  const wanted = new Map(history.filter((entry) => !fits(entry)).map(({ id, title }) => [id, title]));
  const fetchOne = (id, title) => (hasPath(id) ? findArticle(id, ask) : listArticles({ q: title }, ask));
  return forEachInTurn(wanted, ([id, title]) => fetchOne(id, title).catch(() => known.delete(id)));
}

export function showCategories(names) {
  const select = form.elements.category;
  const chosen = select.value;
  fill(select, h("option", { value: "" }, "All"), names.map((name) => h("option", { value: name, selected: name === chosen }, name)));
}

const load = loader(
  "The articles",
  ["catalogue-panel"],
  async (ask, parameters, earlier) => ({ parameters, earlier, page: await listArticles({ ...parameters, limit: PAGE }, ask) }),
  ({ parameters, earlier, page }) => {
    listed = [...earlier, ...page.articles];
    next = page.next_cursor && { ...parameters, cursor: page.next_cursor };
    byId("total").textContent = `${whole(page.total)} ${parameters.q || parameters.category ? "found" : "in all"}`;
    const onward = document.activeElement === byId("more");
    byId("more").hidden = !next;
    showCatalogue();
    if (!earlier.length) byId("catalogue").parentElement.scrollTop = 0;
    else if (onward) byId("catalogue").children[earlier.length]?.querySelector("button").focus();
  },
);

export function search() {
  byId("more").hidden = true; // its cursor belongs to the last search
  return load(Object.fromEntries(new FormData(form)), []);
}

export function showCatalogue() {
  const picked = new Set(view().read);
  const entry = (article) => {
    const { id, title, category, published_at: from, expires_at: until } = article;
    const state = from && !hasPassed(from) ? "embargoed" : hasPassed(until) && "expired";
    const kicker = h("span", { class: "kicker" }, h("bdi", { class: "category" }, category), state && badge(state, "plain"));
    const toggle = () => (picked.has(id) ? forget(id) : read(article));
    const pick = button([h("span", { class: "title", dir: "auto" }, title), kicker], toggle, { class: "pick", "data-key": id, "aria-pressed": picked.has(id) });
    return h("li", {}, pick, toolsButton(article));
  };
  const none = `No article${form.elements.category.value && " in this category"} matches.`;
  fill(byId("catalogue"), listed.map(entry), !listed.length && byId("total").textContent && h("li", { class: "empty" }, none));
}

form.addEventListener("input", delayed(search));
form.addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", () => load(next, listed));
addEventListener("keylost", () => {
  listed = [];
  form.reset();
  showCategories([]);
});
