// The dialogs that add, edit, expire and delete an article.

import { Failure, hasPassed, now } from "../api.js";
import { merger } from "../conflict.js";
import { openForm } from "../dialog.js";
import { h, uniqueId } from "../dom.js";
import { field, row } from "../fields.js";
import { areSame, copyOf } from "../json.js";
import { articleOf, pathOf, quoted } from "./lookup.js";

export function stillThere(article) {
  if (!article) throw new Failure("This article has been deleted.");
  return article;
}

const fieldsOf = (article, ...beside) => [
  field(article, "title", "Title", { required: true }),
  field(article, "abstract", "Abstract", { kind: "prose", empty: "" }),
  row(
    field(article, "category", "Category", { list: "categories", empty: "" }),
    field(article, "tags", "Tags", { kind: "list", placeholder: "with commas between", empty: [] }),
  ),
  row(field(article, "url", "Link", { kind: "id", inputmode: "url", placeholder: "https://", empty: null }), beside),
];

export function addArticle() {
  const typed = {};
  openForm({
    title: "Add an article",
    note: "It is published now, in the real catalogue, and every reader can be offered it at once.",
    fields: fieldsOf(typed, field(typed, "id", "Id", { kind: "id", placeholder: "optional" })),
    action: "Publish",
    subject: () => quoted(typed),
    verb: "published",
    guard: () => Object.values(typed).some((value) => value?.length),
    async act(write) {
      const article = { id: `console-${uniqueId()}`, ...typed };
      const { deleted } = await write(pathOf(article.id), (latest) => {
        if (latest?.title === article.title && +new Date(latest.published_at) === +article.published_at) return null;
        if (latest) throw Failure.of("id", "Another article already has this id.");
        article.published_at ??= now();
        return { method: "PUT", to: "articles", body: { articles: [article] } };
      });
      if (deleted) throw Failure.of("id", "An editor deleted the article with this id. Choose another.");
      dispatchEvent(new CustomEvent("published", { detail: article }));
    },
  });
}

export function editArticle(article) {
  const typed = copyOf(article);
  const time = (key, label) => field(typed, key, label, { kind: "time", empty: null });
  // An older browser would round large integers, so there the metadata is left as it is.
  const metadata = JSON.rawJSON && field(typed, "metadata", "Metadata, as JSON", { kind: "json", empty: {} });
  openForm({
    title: "Edit the article",
    note: "What you change stays, whatever a feed or an upload sends later, until you give it back.",
    fields: [
      fieldsOf(typed, field(typed, "authors", "Authors", { kind: "list", empty: [] })),
      row(time("published_at", "Published"), time("expires_at", "Expires")),
      metadata && h("details", {}, h("summary", {}, "Metadata"), metadata),
    ],
    action: "Save",
    subject: () => quoted(typed),
    verb: "saved",
    guard: () => !areSame(typed, article),
    async act(write) {
      const merge = merger(article, copyOf(typed));
      const stored = await write(pathOf(article.id), async (latest) => {
        const result = await merge(articleOf(stillThere(latest)));
        const changed = Object.entries(result).filter(([key, value]) => !areSame(value, latest[key]));
        return changed.length > 0 && { method: "PATCH", body: Object.fromEntries(changed) };
      });
      typed.title = stored.title;
    },
  });
}

export function expireArticle(article) {
  // One that its source has expired is held too, or the source could bring it back.
  const plan = (latest, isRepeat) => !(hasPassed(stillThere(latest).expires_at) && isRepeat) && { method: "PATCH", body: { expires_at: now() } };
  openForm({
    title: "Expire the article?",
    note: `${quoted(article)} leaves every list now, and stays out until you give its expiry back.`,
    action: "Expire",
    subject: () => quoted(article),
    verb: "expired",
    act: (write) => write(pathOf(article.id), plan),
  });
}

export function deleteArticle(article) {
  const path = pathOf(article.id);
  openForm({
    title: "Delete the article?",
    note: `${quoted(article)} leaves the catalogue and every list. No feed or upload brings it back.`,
    action: "Delete",
    danger: true,
    subject: () => quoted(article),
    verb: "deleted",
    act: (write) => write(path, (latest, isRepeat) => (latest || !isRepeat) && { method: "DELETE", to: `${path}?hold=true` }),
  });
}
