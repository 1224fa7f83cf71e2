// The console's frame: the address names a page, and the masthead's tools serve all of them.
//
// Modules tell each other three things through events on the window:
//   outdated   what is on the screen must be fetched again, after a write or a new key
//   keylost    what was fetched with the last key must go, though not what the editor has typed
//   keyneeded  the service asked for a key

import { address, encoded } from "./address.js";
import { addArticle } from "./articles/publish.js";
import * as changes from "./changes.js";
import { closeDialog } from "./dialog.js";
import { byId, fill } from "./dom.js";
import * as feed from "./feed/screen.js";
import { lookUpReader } from "./feed/reader.js";
import { holdFocus } from "./focus.js";
import "./jobs.js";
import { askForKey, showAccess } from "./key.js";
import * as learning from "./learning.js";
import { clearNotices } from "./notices.js";
import * as rails from "./rails/screen.js";
import { showRequests } from "./requests.js";
import * as results from "./results/screen.js";

const PAGES = { feed, rails, results, learning, changes };
const TOOLS = { reader: lookUpReader, article: addArticle, requests: showRequests, key: askForKey };
/** The parts that show what the service said, each with what it holds before that. */
const BLANKS = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part, part.textContent]));

let current = null;

/** A page `load`s all that it shows. It may do less to `follow` the address from then on. */
function route({ reload }) {
  const name = Object.keys(PAGES).find((known) => known === address().get("page")) ?? "feed";
  const [entered, { load, follow = load }] = [name !== current, PAGES[name]];
  current = name;
  showLinks();
  showAccess();
  if (!entered && !reload) return follow();
  const restoreFocus = holdFocus(document.body);
  for (const other of Object.keys(PAGES)) byId(`${other}-page`).hidden = other !== name;
  restoreFocus();
  if (entered) clearNotices();
  load();
}

/** The link to the feed leads back to its last view, and the others to the last rail. */
function showLinks() {
  const rail = address().get("rail");
  for (const link of byId("pages").children) {
    const { page } = link.dataset;
    link.ariaCurrent = page === current ? "page" : null;
    if (page === "feed" && current === "feed") link.href = location.hash || "#";
    if (page !== "feed" && current !== "feed") link.href = `#${encoded([["page", page], ["rail", rail]])}`;
  }
}

for (const button of document.querySelectorAll("[data-tool]")) {
  button.addEventListener("click", () => TOOLS[button.dataset.tool]());
}
addEventListener("hashchange", () => route({ reload: false }));
addEventListener("outdated", () => route({ reload: true }));
addEventListener("keyneeded", askForKey);
addEventListener("keylost", () => {
  clearNotices({ all: true });
  byId("pages").firstElementChild.href = "#";
  for (const [part, blank] of BLANKS) fill(part, blank);
  document.querySelectorAll("dialog:not(:has(.primary))").forEach(closeDialog);
});
route({ reload: true });
