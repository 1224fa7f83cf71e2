// Fetching articles.

import { encoded } from "../address.js";
import { call, Failure, nullOn } from "../api.js";

const AT_ONCE = 4;
const LONGEST_SEARCH = 256;

export function listArticles({ q = "", ...rest }, signal) {
  const words = [...q].slice(0, LONGEST_SEARCH).join("");
  return call("GET", `articles?${encoded([["q", words], ...Object.entries(rest)])}`, { signal });
}

/** A browser takes "." and ".." in a path for folders, however they are encoded. */
export const hasPath = (id) => !/^\.\.?$/.test(id);

export function pathOf(id, routes = "articles") {
  if (hasPath(id)) return `${routes}/${encodeURIComponent(id)}`;
  throw new Failure(`A browser cannot name the id “${id}”. Use the gateformer command.`, { status: 400 });
}

/** Null if there is none. */
export async function findArticle(id, signal) {
  const found = await call("GET", pathOf(id), { signal }).catch(nullOn(404));
  if (!found) return null;
  const { degraded, request, ...article } = found;
  return article;
}

/** A few at a time: fifty at once would look like overload, and cost readers their keywords. */
export async function forEachInTurn(items, task) {
  const queue = items.values();
  const work = async () => {
    for (const item of queue) await task(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}
