// A made-up reader: a short history from whatever the catalogue holds.

import { listArticles } from "./lookup.js";

const LENGTH = 3;
const CHOICE = 20;

/** From a few of these categories, or with none from any. Unless `shuffled`, the same ones every time. */
export async function sampleHistory(categories, ask, shuffled = false) {
  const some = (choices, wanted) => {
    const step = Math.max(Math.floor(choices.length / wanted), 1);
    const keyed = choices.map((choice, index) => [shuffled ? Math.random() : index % step, choice]);
    return keyed.sort(([a], [b]) => a - b).slice(0, wanted).map(([, choice]) => choice);
  };
  const sections = categories.length ? some(categories, LENGTH) : [""];
  const pages = await Promise.all(sections.map((category) => listArticles({ category, limit: CHOICE }, ask)));
  const ids = pages.flatMap(({ articles }) => some(articles, Math.ceil(LENGTH / pages.length)).map(({ id }) => id));
  // In a tiny catalogue, leave something to recommend.
  const total = pages.reduce((sum, page) => sum + page.total, 0);
  return ids.slice(0, Math.min(LENGTH, Math.ceil(total / 2)));
}
