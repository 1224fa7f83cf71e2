// The dialogs that add, edit, expire and delete an article.

import { call, Failure, nullOn } from "../api.js";
import { open, openForm } from "../dialog.js";
import { shortened, uniqueId } from "../dom.js";
import { field, row } from "../fields.js";
import { findArticle, pathOf } from "./lookup.js";

async function put(article, options) {
  const { deleted } = await call("PUT", "articles", { body: { articles: [article] }, ...options });
  if (deleted) throw Failure.of("id", "An editor deleted the article with this id. Choose another.");
}

/** By the service's clock, which a browser's may be ahead of. */
const now = async () => (await call("GET", "healthz")).request.date;

async function patch({ id }, body) {
  const stored = await call("PATCH", pathOf(id), { body }).catch(nullOn(404));
  if (!stored) throw Failure.of("", "This article has been deleted.");
}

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
      const date = await now();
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
    note: "What you change stays, whatever a feed or an upload sends later, until you give it back.",
    fields: fieldsOf(typed, { isNew: false }),
    action: "Save",
    subject: () => quoted(typed),
    verb: "saved",
    act() {
      const changed = Object.keys(article).filter((key) => JSON.stringify(typed[key]) !== JSON.stringify(article[key]));
      return patch(article, Object.fromEntries(changed.map((key) => [key, typed[key] ?? null])));
    },
  });
}

export function expireArticle(article) {
  openForm({
    title: "Expire the article?",
    note: `${quoted(article)} leaves every list now, and stays out until you give its expiry back.`,
    action: "Expire",
    subject: () => quoted(article),
    verb: "expired",
    act: async () => patch(article, { expires_at: await now() }),
  });
}

export function deleteArticle(article) {
  openForm({
    title: "Delete the article?",
    note: `${quoted(article)} leaves the catalogue and every list. No feed or upload brings it back.`,
    action: "Delete",
    danger: true,
    subject: () => quoted(article),
    verb: "deleted",
    act: () => call("DELETE", `${pathOf(article.id)}?hold=true`),
  });
}
