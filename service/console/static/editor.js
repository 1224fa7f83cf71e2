// The dialogs in which an editor gives a key, looks up a reader and adds an article.

import { call, Failure, useKey } from "./api.js";
import { announce, byId } from "./dom.js";
import { showRequests } from "./requests.js";
import { change } from "./view.js";

/** `reload` is called after a new key, and with its id and date after a new article. */
export function wireEditor(reload) {
  for (const button of document.querySelectorAll("[data-opens]")) {
    const { opens } = button.dataset;
    const open = () => (opens === "requests-dialog" ? showRequests() : byId(opens).showModal());
    button.addEventListener("click", open);
  }
  for (const button of document.querySelectorAll("[data-closes]")) {
    button.addEventListener("click", () => button.closest("dialog").close());
  }
  onSubmit("reader-dialog", lookUp);
  onSubmit("article-dialog", async (fields) => void reload(await publish(fields)));
  onSubmit("key-dialog", async ({ key }) => {
    await useKey(key);
    reload();
  });
}

/** On a failure the dialog stays, with the reason and all that was typed. */
function onSubmit(id, act) {
  const form = byId(id).querySelector("form");
  const fault = form.querySelector(".fault");
  byId(id).addEventListener("close", () => fault.replaceChildren());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    fault.replaceChildren();
    try {
      await act(Object.fromEntries(new FormData(form)));
      byId(id).close();
      form.reset();
    } catch (error) {
      fault.textContent = error.message;
      if (!byId(id).open) announce(error.message);
    } finally {
      form.ariaBusy = "false";
    }
  });
}

async function lookUp({ reader }) {
  const answer = await call("POST", "explain", { body: { user_id: reader, k: 1 } });
  if (!answer.history.length && !answer.degraded.length) {
    throw new Failure("This reader has no stored click on any article in the catalogue.");
  }
  change({ reader, read: [], mute: [] });
}

async function publish({ article, ...fields }) {
  const id = article || `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  // A PUT replaces an article whole, so first make sure that there is none to lose.
  const { unknown_ids: free, request } = await call("POST", "recommend", {
    body: { candidates: [id] },
  });
  if (!free.includes(id)) throw new Failure("Another article already has this id.");
  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
  // By the service's clock: a browser's that ran ahead would put the article under embargo.
  const articles = [{ id, ...given, published_at: request.date.toISOString() }];
  const stored = await call("PUT", "articles", { body: { articles } });
  announce(`Published in ${Math.round(stored.request.ms)} ms.`);
  return { id, date: request.date };
}
