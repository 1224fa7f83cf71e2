// The feed page's loop: the address names a view, /explain answers it, and each panel shows its part.

import { call, newestOnly } from "../api.js";
import { markIfSimulated } from "../demo.js";
import { byId, fill } from "../dom.js";
import { clearNotice, markStale, showDegraded, showFailure } from "../notices.js";
import { copy } from "../requests.js";
import { refreshBox } from "./box.js";
import { articlesOf, forgetCatalogue, loadCategories, search, showCatalogue } from "./catalogue.js";
import { forgetCards } from "./events.js";
import { showHistory } from "./history.js";
import { showLead, showMuted } from "./lead.js";
import { showFeed } from "./ranking.js";
import { sampleHistory } from "./sample.js";
import { change, isPersonal, isViewNamed, query, view } from "./view.js";

const PAGE = 10;
const LONGEST_FEED = 100;
const CHOICES = ["ranker", "encoder"];
const TAGLINE = byId("headline").textContent;

const main = document.querySelector("main");
let length = PAGE;
let added = null;

async function ask(signal) {
  main.ariaBusy = "true";
  const shown = view();
  const explain = (more) => call("POST", "explain", { body: { ...query(shown), ...more }, signal });
  const chosen = isPersonal(shown) ? shown.encoder : "gateformer";
  const encoders = chosen === "both" ? ["gateformer", "pooled"] : [chosen];
  const answers = [];
  // In turn, or they would share a batch and each would report the time of both.
  for (const encoder of encoders) answers.push(await explain({ k: length, encoder }));
  const arrival = added && (await scored(added, answers[0], explain));
  return { shown, answers, arrival, articles: await articlesOf(answers[0].history, signal) };
}

/** With the one item. Not as a candidate, since candidates have weights of their own. */
async function scored({ id, date }, feed, explain) {
  const only = (answer) => ({ ...answer, items: answer.items.filter((item) => item.id === id) });
  if (only(feed).items.length) return only(feed);
  const since = { max_age_hours: (feed.request.date - date) / 3_600_000 + 0.01, k: LONGEST_FEED };
  return only(await explain({ ...since, encoder: feed.encoder, collapse_duplicates: false }));
}

function show({ shown, answers, arrival, articles }) {
  const [answer] = answers;
  showLead(answer, shown);
  showHistory(answer, shown, articles);
  showFeed(answers, arrival);
  showDegraded("feed", answers);
  refreshBox();
  markIfSimulated(answer.items);
  byId("version").textContent = answer.model_version;
  const onward = document.activeElement === byId("longer");
  byId("longer").hidden = !answer.next_cursor || length >= LONGEST_FEED;
  if (onward) [...byId("feed").querySelectorAll("h3 button")].slice(0, length - PAGE + 1).at(-1)?.focus();
  byId("copy-feed").disabled = false;
  byId("copy-feed").onclick = ({ target }) => copy(answer.request, target);
  settle({ stale: false });
}

function settle({ stale }) {
  main.ariaBusy = "false";
  for (const id of ["lead", "history-panel", "feed-panel"]) markStale(byId(id), stale);
}

const refresh = newestOnly(ask, show, (error) => {
  showFailure("feed", error, refresh);
  settle({ stale: true });
});

function showView() {
  const shown = view();
  for (const name of CHOICES) byId(name).querySelector(`[value=${shown[name]}]`).checked = true;
  byId("encoder").disabled = !isPersonal(shown);
  showMuted(shown.mute);
  showCatalogue();
  refresh();
}

/** With no view in the address, or if `shuffled`, this also makes up a history. */
const begin = newestOnly(
  async (signal, shuffled) => {
    const address = location.hash;
    const categories = await loadCategories(signal);
    const read = (shuffled || !isViewNamed()) && (await sampleHistory(categories, shuffled, signal));
    return { read: location.hash === address && read, shuffled };
  },
  ({ read, shuffled }) => {
    clearNotice("start");
    if (read && !byId("feed-page").hidden) change({ read, mute: [], reader: null }, { undoable: shuffled });
  },
  (error, shuffled) => showFailure("start", error, () => begin(shuffled)),
);

export function load() {
  search();
  begin(false);
  if (isViewNamed()) showView();
}

export function follow() {
  [length, added] = [PAGE, null];
  showView();
}

export function forget() {
  forgetCatalogue();
  forgetCards();
  for (const id of ["headline", "standfirst", "strip", "muted", "history", "feed", "arrival", "box"]) fill(byId(id));
  byId("headline").append(TAGLINE);
  byId("box-panel").hidden = byId("longer").hidden = byId("copy-feed").disabled = true;
  added = null;
  // The words that were muted, and the articles that were picked, can be the reader's too.
  if (isViewNamed()) change({ reader: null, read: [], mute: [] }, { undoable: false });
}

function showPanel(name) {
  document.body.dataset.panel = name;
  for (const tab of byId("panels").children) tab.ariaPressed = tab.dataset.panel === name;
}

addEventListener("published", ({ detail }) => {
  showPanel("feed");
  added = detail;
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || byId("feed-page").hidden || event.target.closest("dialog, select, [type=search]")) return;
  event.preventDefault();
  showPanel("catalogue");
  byId("search").elements.q.focus();
});
for (const name of CHOICES) {
  byId(name).addEventListener("change", ({ target }) => change({ [name]: target.value }));
}
byId("shuffle").addEventListener("click", () => begin(true));
byId("clear").addEventListener("click", () => change({ read: [], mute: [], reader: null }));
byId("longer").addEventListener("click", () => {
  length += PAGE;
  refresh();
});
for (const tab of byId("panels").children) {
  tab.addEventListener("click", () => {
    showPanel(tab.dataset.panel);
    scrollTo(0, 0);
  });
}
