// The feed page's loop: the address names a view, /explain answers it, and each panel shows its part.

import { now } from "../api.js";
import { listCategories } from "../articles/lookup.js";
import { sampleHistory } from "../articles/sample.js";
import { markIfSimulated } from "../demo.js";
import { byId } from "../dom.js";
import { loader, newestOnly } from "../loading.js";
import { copy } from "../requests.js";
import { learnTexts, search, showCatalogue, showCategories } from "./catalogue.js";
import { showHistory } from "./history.js";
import { showLead, showMuted } from "./lead.js";
import { showBox, showFeed } from "./ranking.js";
import { change, isPersonal, isViewNamed, query, view } from "./view.js";

const PAGE = 10;
const LONGEST_FEED = 100;
const CHOICES = ["ranker", "encoder"];
const BOX = { ranker: "most_read", k: 5, pins: false };

let length = PAGE;
let added = null;

async function fetchFeed(ask) {
  const shown = view();
  const explain = (more) => ask("POST", "explain", { body: { ...query(shown), ...more } });
  const chosen = isPersonal(shown) ? shown.encoder : "gateformer";
  const encoders = chosen === "both" ? ["gateformer", "pooled"] : [chosen];
  const answers = [];
  // In turn, or they would share a batch and each would report the time of both.
  for (const encoder of encoders) answers.push(await explain({ k: length, encoder }));
  const arrival = added && (await scored(added, answers[0], explain));
  await learnTexts(answers[0].history, ask);
  return { shown, answers, arrival };
}

/** With the one item. Not as a candidate, since candidates have weights of their own. */
async function scored({ id, published_at: date }, feed, explain) {
  const only = (answer) => ({ ...answer, items: answer.items.filter((item) => item.id === id) });
  if (only(feed).items.length) return only(feed);
  const since = { max_age_hours: (now() - date) / 3_600_000 + 0.01, k: LONGEST_FEED };
  return only(await explain({ ...since, encoder: feed.encoder, collapse_duplicates: false }));
}

function show({ shown, answers, arrival }) {
  const [answer] = answers;
  showLead(answer, shown);
  showHistory(answer, shown);
  showFeed(answers, arrival);
  refreshBox();
  markIfSimulated(answer.items);
  byId("version").textContent = answer.model_version;
  const onward = document.activeElement === byId("longer");
  byId("longer").hidden = !answer.next_cursor || length >= LONGEST_FEED;
  if (onward) [...byId("feed").querySelectorAll("h3 button")].slice(0, length - PAGE + 1).at(-1)?.focus();
  byId("copy-feed").onclick = ({ target }) => copy(answer.request, target);
}

const refresh = loader("The feed", ["lead", "history-panel", "feed-panel"], fetchFeed, show);
/** The most-read box that any news site has. A failure only hides it, since the feed reports what is wrong. */
const refreshBox = newestOnly((ask) => ask("POST", "recommend", { body: BOX }), showBox, () => showBox({ items: [] }));

function showView() {
  const shown = view();
  for (const name of CHOICES) byId(name).querySelector(`[value=${shown[name]}]`).checked = true;
  byId("encoder").disabled = !isPersonal(shown);
  showMuted(shown.mute);
  showCatalogue();
  refresh();
}

/** With no view in the address, or if `shuffled`, this also makes up a history. */
const begin = loader(
  "The categories",
  [],
  async (ask, shuffled) => {
    const address = location.hash;
    const categories = await listCategories(ask);
    const read = (shuffled || !isViewNamed()) && (await sampleHistory(categories, ask, shuffled));
    return { categories, read: location.hash === address && read, shuffled };
  },
  ({ categories, read, shuffled }) => {
    showCategories(categories);
    if (read && !byId("feed-page").hidden) change({ read, mute: [], reader: null }, { undoable: shuffled });
  },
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

function showPanel(name) {
  document.body.dataset.panel = name;
  for (const tab of byId("panels").children) tab.ariaPressed = tab.dataset.panel === name;
}

addEventListener("keylost", () => {
  [added, byId("copy-feed").onclick] = [null, null];
  // The words that were muted, and the articles that were picked, can be the reader's too.
  if (isViewNamed()) change({ reader: null, read: [], mute: [] }, { undoable: false });
});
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
