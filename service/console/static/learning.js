// The page of what the site has taught the feed.

import { call, newestOnly } from "./api.js";
import { openForm } from "./dialog.js";
import { byId, fill, h, signed } from "./dom.js";
import { sentence } from "./feed/terms.js";
import { markStale, showDegraded, showFailure } from "./notices.js";
import { table } from "./results/tables.js";

const HEADLINES = {
  starting: "The feed has not learned anything here yet.",
  learning: "What your site has taught the feed",
  frozen: "The feed’s weights are frozen.",
  fallback: "The feed has gone back to its starting weights.",
};

export const load = newestOnly(
  (signal) => call("GET", "feed", { signal }),
  (account) => {
    showDegraded("learning", [account]);
    show(account);
  },
  (error) => {
    markStale(byId("learning-page"), true);
    showFailure("learning", error, load);
  },
);

export const follow = load;
export const forget = () => show(null);

function show(account) {
  const page = byId("learning-page");
  markStale(page, false);
  fill(byId("learning-state"), account ? HEADLINES[account.state] : "Learning");
  if (!account) return fill(byId("learned"));
  const cells = ({ name, label, weight, error, start, moved }) => [
    h("span", { class: "title" }, sentence(label), " ", h("code", {}, name)),
    h("b", {}, weight.toFixed(2)),
    `±${error.toFixed(2)}`,
    start.toFixed(2),
    signed(moved, 2),
  ];
  const heads = ["What raises an article", "Weight", "95% interval", "At the start", "Moved"];
  const freezing = { class: "button", "data-key": "freeze", onclick: () => freeze(!account.frozen) };
  fill(
    byId("learned"),
    h("ul", { "aria-label": "Warnings" }, account.warnings.map((text) => h("li", { class: "notice" }, text))),
    h("ul", { id: "findings" }, account.summary.map((text) => h("li", {}, text))),
    table("Weights", heads, account.weights.map(cells)),
    h(
      "footer",
      {},
      h("button", freezing, account.frozen ? "Learn again" : "Freeze"),
      h("button", { class: "button", "data-key": "reset", onclick: reset }, "Reset"),
    ),
  );
}

function freeze(frozen) {
  openForm({
    title: frozen ? "Freeze the weights?" : "Learn again?",
    note: frozen
      ? "The weights and the most-read box’s pace stay as they are. Each article’s own clicks still count."
      : "The weights move on from where they stand.",
    action: frozen ? "Freeze" : "Learn again",
    subject: () => "Learning",
    verb: frozen ? "frozen" : "resumed",
    act: () => call("PUT", "feed", { body: { frozen } }),
  });
}

function reset() {
  openForm({
    title: "Reset the learning?",
    note: "The feed goes back to the model’s weights, and forgets which articles did best on its pages. Histories and results stay. This cannot be undone.",
    action: "Reset",
    danger: true,
    subject: () => "Learning",
    verb: "reset",
    act: () => call("DELETE", "feed"),
  });
}
