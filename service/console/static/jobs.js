// Above every page: how the jobs of `gateformer run` are going.

import { now } from "./api.js";
import { ago, byId, count, fill, h } from "./dom.js";
import { hasJobs } from "./labels.js";
import { newestOnly } from "./loading.js";
import { table } from "./table.js";

const EVERY_MS = 10_000;
const TROUBLES = { failed: "failed", late: "is overdue", quiet: "has gone quiet" };

const load = newestOnly(
  (ask) => ask("GET", "jobs", { unrecorded: true }),
  show,
  () => (byId("jobs").hidden = true), // the page below says what is wrong with the key or the service
);

function show({ jobs }) {
  const troubled = jobs.filter(({ state }) => state in TROUBLES);
  const summary = troubled.map(({ name, state }) => `${name} ${TROUBLES[state]}.`).join(" ");
  const when = (time) => (time ? ago(time, now()) : "");
  const cells = (job) => [
    h("bdi", { class: "title" }, job.name),
    `${job.state}${job.running ? ", running" : ""}`,
    when(job.succeeded_at),
    when(job.newest_story_at),
    h("span", { class: "detail" }, job.detail),
  ];
  const panel = Object.assign(byId("jobs"), { hidden: false, className: troubled.length ? "failed" : "" });
  fill(panel.firstElementChild, summary || `${count(jobs.length, "job")}, none in trouble.`);
  fill(panel.lastElementChild, table("Jobs", ["Job", "State", "Last success", "Newest story", "Last run"], jobs.map(cells)));
}

if (hasJobs) {
  load();
  setInterval(load, EVERY_MS);
  addEventListener("outdated", load);
}
