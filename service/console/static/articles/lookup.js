// Fetching articles, and their titles.

import { encoded } from "../address.js";
import { call, Failure, find } from "../api.js";
import { byId, fill, h, shortened } from "../dom.js";

const AT_ONCE = 4;
const LONGEST_SEARCH = 256;
/** Of the articles that one boost names, so many are shown by their titles. */
export const MOST_NAMED = 3;

/** By id, those that have been fetched, and null for one that is gone. A ranked item has no `abstract`. */
export const known = new Map();
addEventListener("keylost", () => known.clear());

export const quoted = ({ title = "" }) => `“${shortened(title)}”`;
export const titleOf = (id) => known.get(id)?.title ?? (known.has(id) ? `${id} (not in the catalogue)` : id);

export async function listArticles({ q = "", ...rest }, ask) {
  const words = [...q].slice(0, LONGEST_SEARCH).join("");
  const page = await ask("GET", `articles?${encoded([["q", words], ...Object.entries(rest)])}`);
  for (const article of page.articles) known.set(article.id, article);
  return page;
}

/** Their names, which the forms then suggest too. */
export async function listCategories(ask) {
  const names = (await ask("GET", "categories")).categories.map(({ name }) => name).filter(Boolean);
  fill(byId("categories"), names.map((name) => h("option", { value: name })));
  return names;
}

/** A browser takes "." and ".." in a path for folders, however they are encoded. */
export const hasPath = (id) => !/^\.\.?$/.test(id);

export function pathOf(id, routes = "articles") {
  if (hasPath(id)) return `${routes}/${encodeURIComponent(id)}`;
  throw new Failure(`A browser cannot name the id “${id}”. Use the gateformer command.`);
}

export const articleOf = ({ degraded, request, ...article }) => article;

/** Null if there is none. */
export async function findArticle(id, ask) {
  const found = await find(pathOf(id), ask);
  known.set(id, found && articleOf(found));
  return known.get(id);
}

/** Of all that the pins and boosts within `value` name. One that cannot be fetched goes by its id. */
export function learnTitles(value, ask = call) {
  const ids = new Set();
  JSON.stringify(value, (key, part) => {
    if (key === "article_id" || key === "ids") for (const id of [part].flat().slice(0, MOST_NAMED)) ids.add(id);
    return key === "metadata" ? null : part;
  });
  return forEachInTurn(ids, (id) => findArticle(id, ask).catch(() => known.delete(id)));
}

/** A few at a time: fifty at once would look like overload, and cost readers their keywords. */
export async function forEachInTurn(items, task) {
  const queue = [...items].values();
  const work = async () => {
    for (const item of queue) await task(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}
