// The dialog that finds one article, by its words or its id.

import { closeDialog, openDialog } from "../dialog.js";
import { button, count, delayed, fill, h } from "../dom.js";
import { newestOnly } from "../loading.js";
import { findArticle, hasPath, listArticles } from "./lookup.js";

const SHOWN = 8;

export function pickArticle(title, picked) {
  const input = h("input", { type: "search", "aria-label": "Words or an id", placeholder: "Words or an id", autocomplete: "off" });
  const [status, list] = [h("p", { role: "status" }), h("ul", { class: "articles" })];
  const element = openDialog(title, [input, list, status]);
  const entry = (article) => {
    const pick = () => {
      closeDialog(element);
      picked(article);
    };
    return h("li", {}, button(h("span", { class: "title", dir: "auto" }, article.title), pick, { class: "pick" }));
  };
  const show = (articles, text) => {
    fill(list, articles.map(entry));
    fill(status, text);
  };
  const search = newestOnly(
    async (ask) => {
      const text = input.value.trim();
      const page = await listArticles({ q: text, limit: SHOWN }, ask);
      const exact = text && hasPath(text) && (await findArticle(text, ask));
      return [...(exact ? [exact] : []), ...page.articles.filter(({ id }) => id !== text)];
    },
    (articles) => show(articles, `${count(articles.length, "article")} shown`),
    (error) => show([], error.message),
  );
  input.addEventListener("input", delayed(search));
  search();
}
