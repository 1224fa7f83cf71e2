// The dialog that finds one article, by its words or its id.

import { newestOnly } from "../api.js";
import { closer, dialog, open } from "../dialog.js";
import { count, delayed, fill, h } from "../dom.js";
import { findArticle, hasPath, listArticles } from "./lookup.js";

const SHOWN = 8;
const TYPING_PAUSE_MS = 150;

export function pickArticle(title, picked) {
  const input = h("input", { type: "search", "aria-label": "Words or an id", placeholder: "Words or an id", autocomplete: "off" });
  const [status, list] = [h("p", { role: "status" }), h("ul", { class: "articles" })];
  const element = dialog(title, input, list, h("footer", {}, status, closer("Cancel")));
  const entry = (article) => {
    const onclick = () => {
      element.close();
      picked(article);
    };
    return h("li", {}, h("button", { class: "pick", onclick }, h("span", { class: "title", dir: "auto" }, article.title)));
  };
  const search = newestOnly(
    async (signal, text) => {
      const page = await listArticles({ q: text, limit: SHOWN }, signal);
      const exact = text && hasPath(text) && (await findArticle(text, signal));
      return [...(exact ? [exact] : []), ...page.articles.filter(({ id }) => id !== text)];
    },
    (articles) => {
      fill(list, articles.map(entry));
      fill(status, `${count(articles.length, "article")} shown`);
    },
    (error) => {
      fill(list);
      fill(status, error.message);
    },
  );
  const searchAfter = delayed(() => search(input.value.trim()));
  input.addEventListener("input", () => searchAfter(TYPING_PAUSE_MS));
  open(element);
  search("");
}
