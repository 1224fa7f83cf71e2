// The articles: the list to search and pick from, and the full text of those that were read.

import { call, newestOnly } from "../api.js";
import { findArticle, forEachInTurn, hasPath, listArticles } from "../articles/lookup.js";
import { toolsButton } from "../articles/tools.js";
import { byId, delayed, fill, h } from "../dom.js";
import { markStale, showDegraded, showFailure } from "../notices.js";
import { forget, read, view } from "./view.js";

const PAGE = 30;
const TYPING_PAUSE_MS = 150;

const form = byId("search");
const texts = new Map();
let listed = [];
let next = null;

export async function list(parameters, signal) {
  const page = await listArticles(parameters, signal);
  for (const article of page.articles) texts.set(article.id, article);
  return page;
}

/** The articles of an answer's history, by id. One that cannot be fetched is shown by its title. */
export async function articlesOf(history, signal) {
  const fits = ({ id, title, keywords }) =>
    texts.get(id)?.title === title && keywords.every((k) => texts.get(id)[k.field]?.includes(k.word));
  const wanted = new Map(history.filter((entry) => !fits(entry)).map(({ id, title }) => [id, title]));
  const fetchOne = async ([id, title]) => {
    if (signal.aborted) return;
    if (hasPath(id)) texts.set(id, await findArticle(id, signal));
    else await list({ q: title }, signal);
  };
  await forEachInTurn([...wanted], (entry) => fetchOne(entry).catch(() => texts.delete(entry[0])));
  return texts;
}

export async function loadCategories(signal) {
  const { categories } = await call("GET", "categories", { signal });
  const named = categories.filter(({ name }) => name);
  const select = form.elements.category;
  const chosen = select.value;
  const options = () => named.map(({ name }) => h("option", { value: name }, name));
  select.replaceChildren(select.options[0], ...options());
  select.value = named.some(({ name }) => name === chosen) ? chosen : "";
  fill(byId("categories"), options());
  return named;
}

const load = newestOnly(
  async (signal, parameters, earlier) => ({
    parameters,
    earlier,
    page: await list({ ...parameters, limit: PAGE }, signal),
  }),
  ({ parameters, earlier, page }) => {
    showDegraded("catalogue", [page]);
    markStale(byId("catalogue-panel"), false);
    listed = [...earlier, ...page.articles];
    next = page.next_cursor && { ...parameters, cursor: page.next_cursor };
    byId("total").textContent = `${page.total.toLocaleString("en")} ${parameters.q || parameters.category ? "found" : "in all"}`;
    const onward = document.activeElement === byId("more");
    byId("more").hidden = !next;
    showCatalogue();
    if (!earlier.length) byId("catalogue").parentElement.scrollTop = 0;
    else if (onward) byId("catalogue").children[earlier.length]?.querySelector("button").focus();
  },
  (error, parameters, earlier) => {
    showFailure("catalogue", error, () => load(parameters, earlier));
    markStale(byId("catalogue-panel"), true);
  },
);

export function forgetCatalogue() {
  texts.clear();
  [listed, next] = [[], null];
  form.reset();
  form.elements.category.length = 1;
  for (const id of ["catalogue", "total", "categories"]) fill(byId(id));
}

export function search() {
  byId("more").hidden = true; // its cursor belongs to the last search
  return load(Object.fromEntries(new FormData(form)), []);
}

export function showCatalogue() {
  const picked = new Set(view().read);
  const entry = (article) =>
    h(
      "button",
      {
        class: "pick",
        "data-key": article.id,
        "aria-pressed": picked.has(article.id),
        onclick: () => (picked.has(article.id) ? forget(article.id) : read(article)),
      },
      h("span", { class: "title", dir: "auto" }, article.title),
      h("span", { class: "kicker" }, h("bdi", { class: "category" }, article.category), state(article)),
    );
  fill(
    byId("catalogue"),
    listed.map((article) => h("li", {}, entry(article), toolsButton(article))),
    !listed.length && byId("total").textContent && h("li", { class: "empty" }, "No article matches."),
  );
}

function state({ published_at: from, expires_at: until }) {
  const badge = (text) => h("span", { class: "badge plain" }, text);
  if (from && new Date(from) > Date.now()) return badge("embargoed");
  return until && new Date(until) <= Date.now() && badge("expired");
}

const searchAfter = delayed(search);
form.addEventListener("input", () => searchAfter(TYPING_PAUSE_MS));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  searchAfter(0);
});
byId("more").addEventListener("click", () => load(next, listed));
