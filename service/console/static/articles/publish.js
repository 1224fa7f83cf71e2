// The dialogs that add, edit and delete an article.

import { call, Failure, nullOn } from "../api.js";
import { open, openForm } from "../dialog.js";
import { shortened, uniqueId } from "../dom.js";
import { field, row } from "../fields.js";
import { findArticle, pathOf } from "./lookup.js";

const put = (article, options) => call("PUT", "articles", { body: { articles: [article] }, ...options });
export const quoted = ({ title = "" }) => `“${shortened(title)}”`;

const fieldsOf = (article, { isNew }) => [
  field(article, "title", "Title", { required: "" }),
  field(article, "abstract", "Abstract", { kind: "prose" }),
  row(
    field(article, "category", "Category", { list: "categories" }),
    field(article, "tags", "Tags", { kind: "list", placeholder: "with commas between" }),
  ),
  row(
    field(article, "url", "Link", { kind: "id", inputmode: "url", placeholder: "https://" }),
    isNew && field(article, "id", "Id", { kind: "id", placeholder: "optional" }),
  ),
  !isNew &&
    row(
      field(article, "published_at", "Published", { kind: "time" }),
      field(article, "expires_at", "Expires", { kind: "time" }),
    ),
];

let draft = null;

/** A draft that was only put aside comes back. One that was sent is never written over. */
export function addArticle() {
  if (draft && !draft.isUnsettled()) return open(draft);
  const typed = {};
  const spareId = `console-${uniqueId()}`;
  const attempts = [];
  const element = openForm({
    title: "Add an article",
    note: "It is published now, in the real catalogue, and every reader can be offered it at once.",
    fields: fieldsOf(typed, { isNew: true }),
    action: "Publish",
    subject: () => quoted(typed),
    verb: "published",
    async act() {
      // By the service's clock: a browser's that ran ahead would put the article under embargo.
      const { date } = (await call("GET", "healthz")).request;
      const article = { id: spareId, ...typed, published_at: date.toISOString() };
      await create(article, attempts);
      if (draft === element) draft = null;
      dispatchEvent(new CustomEvent("published", { detail: { id: article.id, date } }));
    },
  });
  draft = element;
}

/** `attempts` are those that got no answer. Only what one of them stored may be replaced. */
async function create(article, attempts) {
  try {
    return await put(article, { createOnly: true });
  } catch (error) {
    if (error.isUncertain) attempts.push(article);
    if (error.status !== 412) throw error;
  }
  const stored = attempts.length > 0 && (await findArticle(article.id));
  const isStored = ({ title, published_at: date }) =>
    stored.title === title && Date.parse(stored.published_at) === Date.parse(date);
  if (!stored || !attempts.some(isStored)) throw Failure.of("id", "Another article already has this id.");
  attempts.push(article);
  return put(article);
}

export function editArticle(article) {
  const typed = { ...article };
  openForm({
    title: "Edit the article",
    note: "A feed or an upload that sends this article again will write over your changes.",
    fields: fieldsOf(typed, { isNew: false }),
    action: "Save",
    subject: () => quoted(typed),
    verb: "saved",
    async act() {
      // A PUT replaces an article whole, so what others changed meanwhile must be sent too.
      const latest = await findArticle(article.id);
      if (!latest) throw Failure.of("", "This article has been deleted.");
      for (const key of Object.keys(article)) if (typed[key] !== article[key]) latest[key] = typed[key];
      await put(latest);
    },
  });
}

export function deleteArticle(article) {
  openForm({
    title: "Delete the article?",
    note: `${quoted(article)} leaves the catalogue and every list. This cannot be undone.`,
    action: "Delete",
    danger: true,
    subject: () => quoted(article),
    verb: "deleted",
    act: () => call("DELETE", pathOf(article.id)).catch(nullOn(404)),
  });
}
