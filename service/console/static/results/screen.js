// The page of a rail's results. The address names the rail, the test, the days and the chart's measure.

import { address, encoded, go } from "../address.js";
import { call, newestOnly } from "../api.js";
import { listArticles } from "../articles/lookup.js";
import { markIfSimulated } from "../demo.js";
import { byId, fill, h, moment } from "../dom.js";
import { showFaults } from "../faults.js";
import { field } from "../fields.js";
import { clearNotice, markStale, showDegraded, showFailure } from "../notices.js";
import { absence, loadRails, showChooser } from "../rails/chooser.js";
import { pathOf } from "../rails/stored.js";
import { chart, measureNamed } from "./chart.js";
import { articlesTable, positionsTable, variantsTable } from "./tables.js";

const RANGE = ["test", "from", "to"];
const PARTS = {
  "by-variant": variantsTable,
  "by-day": (report) => chart(report, measureNamed(address().get("measure"))),
  "by-position": positionsTable,
  "by-article": articlesTable,
  warnings: ({ warnings }) => warnings.map((text) => h("li", { class: "notice" }, text)),
  method: ({ method, variants }) => variants.length > 1 && method,
};

const form = byId("range");
let shown = null;

const reportPath = (name, ...more) =>
  `${pathOf(name)}/report?${encoded([...RANGE.map((key) => [key, address().get(key)]), ...more])}`;

export const load = newestOnly(
  async (signal) => {
    const [answer, { articles }] = await Promise.all([loadRails(signal), listArticles({}, signal)]);
    markIfSimulated(articles);
    const { rail } = answer;
    showChooser(byId("results-chooser"), "results", answer);
    if (rail?.name !== shown) showReport(null, rail ? "Results" : absence(answer));
    showRange(rail);
    return [answer, rail && (await call("GET", reportPath(rail.name), { signal }))];
  },
  ([answer, report]) => {
    showDegraded("results", [answer, report].filter(Boolean));
    showFaults(form);
    markStale(byId("results-page"), false);
    showReport(report, report?.summary ?? absence(answer));
  },
  (error) => {
    markStale(byId("results-page"), true);
    if (error.status !== 422) return showFailure("results", error, load);
    clearNotice("results");
    showFaults(form, error);
  },
);

export const follow = load;

export function forget() {
  fill(byId("results-chooser"));
  showRange(null);
  showReport(null, "Results");
}

function showReport(report, headline) {
  shown = report?.rail;
  fill(byId("verdict"), headline);
  byId("report-parts").hidden = byId("csv").disabled = !report;
  byId("measure").querySelector(`[value=${measureNamed(address().get("measure"))}]`).checked = true;
  for (const [id, part] of Object.entries(PARTS)) fill(byId(id), report && part(report));
}

function showRange(rail) {
  form.hidden = !rail;
  const given = Object.fromEntries(address());
  const choice = ({ id, started_at: start, variants }) => {
    const names = variants.map(({ name }) => name).join(", ") || "no variants";
    return id === rail.test ? ["", `Current, since ${moment(start)}: ${names}`] : [id, `From ${moment(start)}: ${names}`];
  };
  if (given.test === rail?.test) delete given.test;
  const choices = rail?.tests.map(choice).reverse();
  const fields = rail && [
    field(given, "test", "Test", { kind: "choice", choices }),
    field(given, "from", "From", { kind: "day" }),
    field(given, "to", "To", { kind: "day" }),
  ];
  // A date that is being typed would lose its place if its control were replaced.
  const typing = form.querySelector("[type=date]:focus");
  if (!rail || !typing || typing.value !== (given[typing.name] ?? "")) fill(byId("range-fields"), fields);
}

function choose({ target: { name, value } }) {
  go(Object.entries({ ...Object.fromEntries(address()), [name]: value }), { undoable: name === "test" });
}

async function download() {
  const name = shown;
  try {
    const { file } = await call("GET", reportPath(name, ["format", "csv"]), { asFile: true });
    const href = URL.createObjectURL(file);
    h("a", { href, download: `${name}.csv` }).click();
    URL.revokeObjectURL(href);
    clearNotice("csv");
  } catch (error) {
    showFailure("csv", error, download);
  }
}

form.addEventListener("submit", (event) => event.preventDefault());
for (const controls of [form, byId("measure")]) controls.addEventListener("change", choose);
byId("csv").addEventListener("click", download);
