// The page of what the site has taught the feed.

import { openForm } from "./dialog.js";
import { button, byId, capitalised, fill, h, signed, warnings } from "./dom.js";
import { loader } from "./loading.js";
import { table } from "./table.js";

const HEADLINES = {
  starting: "The feed has not learned anything here yet.",
  learning: "What your site has taught the feed",
  frozen: "The feed’s weights are frozen.",
  fallback: "The feed has gone back to its starting weights.",
};
const FREEZE = {
  title: "Freeze the weights?",
  note: "The weights and the most-read box’s pace stay as they are. Each article’s own clicks still count.",
  action: "Freeze",
  verb: "frozen",
};
const RESUME = { title: "Learn again?", note: "The weights move on from where they stand.", action: "Learn again", verb: "resumed" };
const RESET = {
  title: "Reset the learning?",
  note: "The feed goes back to the model’s weights, and forgets which articles did best on its pages. Histories and results stay. This cannot be undone.",
  action: "Reset",
  verb: "reset",
  danger: true,
};

export const load = loader("What the feed has learned", ["learning-page"], (ask) => ask("GET", "feed"), show);

function show(account) {
  const cells = ({ name, label, weight, error, start, moved }) => [
    h("span", { class: "title" }, capitalised(label), " ", h("code", {}, name)),
    h("b", {}, weight.toFixed(2)),
    `±${error.toFixed(2)}`,
    start.toFixed(2),
    signed(moved, 2),
  ];
  const tool = (form, request) => {
    const act = (write) => write("feed", () => request);
    return button(form.action, () => openForm({ ...form, subject: () => "the learning", act }), { class: "button", "data-key": request.method });
  };
  const freezing = tool(account.frozen ? RESUME : FREEZE, { method: "PUT", body: { frozen: !account.frozen } });
  fill(byId("learning-state"), HEADLINES[account.state]);
  fill(
    byId("learned"),
    warnings(account.warnings),
    h("ul", { id: "findings" }, account.summary.map((text) => h("li", {}, text))),
    table("Weights", ["What raises an article", "Weight", "95% interval", "At the start", "Moved"], account.weights.map(cells)),
    h("footer", { "data-needs": "write" }, freezing, tool(RESET, { method: "DELETE" })),
  );
}
