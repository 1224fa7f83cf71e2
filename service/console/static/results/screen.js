// The page of a rail's results. The address names the rail, the test, the days and the chart's measure.

import { address, encoded, go } from "../address.js";
import { call, Failure, now } from "../api.js";
import { listArticles } from "../articles/lookup.js";
import { markIfSimulated } from "../demo.js";
import { openForm } from "../dialog.js";
import { button, byId, fill, h, moment, warnings } from "../dom.js";
import { showFaults } from "../faults.js";
import { field } from "../fields.js";
import { areSame } from "../json.js";
import { loader } from "../loading.js";
import { clearNotice, showFailure } from "../notices.js";
import { absence, latestTest, loadRails, showChooser } from "../rails/chooser.js";
import { pathOf } from "../rails/stored.js";
import { chart, measureNamed } from "./chart.js";
import { articlesTable, liftsTable, positionsTable, variantsTable } from "./tables.js";

const PARTS = {
  warnings: (report) => warnings(report.warnings),
  "by-measure": (report) => report.variants.length > 1 && [liftsTable(report), h("p", { class: "faint" }, report.method)],
  "by-variant": variantsTable,
  "by-day": (report) => chart(report, measureNamed(address().get("measure"))),
  "by-position": positionsTable,
  "by-article": articlesTable,
};

const form = byId("range");

export const load = loader(
  "The results",
  ["results-page"],
  async (ask) => {
    const [found, { articles }] = await Promise.all([loadRails(ask), listArticles({ limit: 1 }, ask)]);
    const { rail } = found;
    markIfSimulated(articles);
    showChooser(byId("results-chooser"), "results", found);
    if (!rail) return found;
    const range = { test: address().get("test") ?? latestTest(rail).id, from: address().get("from"), to: address().get("to") };
    showRange(rail, range);
    const path = `${pathOf(rail.name)}/report?${encoded(Object.entries(range))}`;
    return { ...found, path, report: await ask("GET", path) };
  },
  show,
  ({ findings }) => showFaults(form, findings),
);

function show({ report, path, ...found }) {
  showFaults(form);
  const [verdict, ...rest] = (report?.summary ?? absence(found)).split(/(?<=\.)(?= [A-Z])/);
  fill(byId("verdict"), verdict, rest.length > 0 && h("small", {}, rest));
  byId("measure").querySelector(`[value=${measureNamed(address().get("measure"))}]`).checked = true;
  for (const [id, part] of Object.entries(PARTS)) fill(byId(id), report && part(report));
  if (!report) return [byId("range-fields"), byId("report-tools")].forEach((part) => fill(part));
  const next = found.rail.tests[found.rail.tests.findIndex(({ id }) => id === report.test) + 1];
  const tool = (label, act, kind = "button") => button(label, act, { class: kind, "data-key": label });
  fill(
    byId("report-tools"),
    h("p", { class: "faint", role: "status" }, next ? `This test ended on ${moment(next.started_at)}.` : `As of ${moment(now())}.`),
    tool("Refresh", () => load()),
    tool("Download CSV", () => download(path, report)),
    !next && report.variants.length > 1 && tool("Give everyone the winner", () => giveWinner(found.rail, report), "primary"),
  );
}

function showRange(rail, range) {
  const choice = ({ id, started_at: start, variants }) => {
    const names = variants.map(({ name }) => name).join(", ") || "no variants";
    return [id, `${id === rail.test ? "Current, since" : "From"} ${moment(start)}: ${names}`];
  };
  // A date that is being typed would lose its place if its control were replaced.
  const typing = form.querySelector("[type=date]:focus");
  if (typing && typing.value === (range[typing.name] ?? "")) return;
  const test = field(range, "test", "Test", { kind: "choice", choices: rail.tests.map(choice).reverse() });
  fill(byId("range-fields"), test, field(range, "from", "From", { kind: "day" }), field(range, "to", "To", { kind: "day" }));
}

/** `path` names the very test and days that the page shows. */
async function download(path, report) {
  try {
    const href = URL.createObjectURL((await call("GET", `${path}&format=csv`, { asFile: true })).file);
    h("a", { href, download: `${report.rail}-${report.test}.csv` }).click();
    URL.revokeObjectURL(href);
    clearNotice("csv");
  } catch (error) {
    showFailure("csv", "The file could not be downloaded.", error, () => download(path, report));
  }
}

function giveWinner({ name, variants }, { leader, test }) {
  const body = { variant: leader, test };
  const choices = variants.map((variant) => [variant.name, variant.name === leader ? `${leader}, which leads` : variant.name]);
  openForm({
    title: "Give everyone the winner?",
    note: `${leader ? "" : "No variant leads yet. "}The one that you choose becomes the rail “${name}” for all readers. That ends the test, whose results are kept.`,
    fields: field(body, "variant", "Variant", { kind: "choice", choices, required: true }),
    action: "Give it to everyone",
    subject: () => `the variant “${body.variant}”`,
    verb: "given to everyone",
    act: (write) =>
      write(pathOf(name), (latest, isRepeat) => {
        if (latest?.test === test) return { method: "POST", to: `${pathOf(name)}/winner`, body };
        const { query } = variants.find((variant) => variant.name === body.variant);
        if (isRepeat && latest?.variants.length === 0 && areSame({ ...latest.query, ...query }, latest.query)) return null;
        throw new Failure("Someone else has ended this test.");
      }),
  });
}

function choose({ target: { name, value } }) {
  go(Object.entries({ ...Object.fromEntries(address()), [name]: value }), { undoable: name === "test" });
}

form.addEventListener("submit", (event) => event.preventDefault());
for (const controls of [form, byId("measure")]) controls.addEventListener("change", choose);
