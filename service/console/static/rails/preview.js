// A rail as any reader would get it, with the changes that are not yet saved.

import { call, Failure, newestOnly, nullOn } from "../api.js";
import { card, rankedList } from "../articles/card.js";
import { markIfSimulated } from "../demo.js";
import { byId, count, delayed, fill, h } from "../dom.js";
import { findingsIn, showFaults } from "../faults.js";
import { field, row } from "../fields.js";
import { clearNotice, markStale, showDegraded, showFailure } from "../notices.js";
import { startsTest } from "./stored.js";

const TYPING_PAUSE_MS = 250;

/** `form` holds the rail's fields, beside which its faults go. `tools` gives an item's buttons. */
export function wirePreview(form, tools) {
  const [panel, options] = [byId("preview-panel"), byId("preview-options")];
  let asked = {};
  let edit, isRefused;

  const refresh = newestOnly(
    async (signal) => {
      if (!edit) return null;
      const findings = findingsIn(form);
      if (findings.length) throw new Failure("", { status: 422, findings });
      const [{ draft }, { index, ...reader }] = [edit, asked];
      const own = index ? null : await variantOf(reader, edit, signal);
      const variant = draft.variants[index] ?? draft.variants.find(({ name }) => name === own) ?? draft.variants[0];
      const answer = await call("POST", "explain", { body: { draft, variant: variant?.name, ...reader }, signal });
      return { ...answer, isOwn: variant?.name === own };
    },
    (answer) => {
      // What a save has just said must outlast a preview that answers later.
      showFaults(form, { message: isRefused ? "" : form.querySelector(".fault.general").textContent });
      showFaults(options);
      isRefused = false;
      showDegraded("preview", answer ? [answer] : []);
      markStale(panel, false);
      markIfSimulated(answer?.items ?? []);
      fill(byId("preview"), answer && list(answer, tools));
      fill(byId("preview-note"), answer && [which(answer), whose(answer, asked)].filter(Boolean).join(" "));
    },
    (error) => {
      markStale(panel, true);
      if (error.status !== 422) return showFailure("preview", error, refresh);
      clearNotice("preview");
      isRefused = true;
      const isOption = ({ field: name }) => name in asked;
      showFaults(options, { findings: error.findings.filter(isOption) });
      showFaults(form, error.findings.length ? { findings: error.findings.filter((f) => !isOption(f)) } : error);
    },
  );
  const refreshAfter = delayed(refresh);

  function showOptions() {
    const variants = edit.draft.variants.map(({ name }, index) => [index, name || `Variant ${index + 1}`]);
    if (!(asked.index < variants.length)) delete asked.index;
    fill(
      options,
      row(
        field(asked, "user_id", "As reader", { kind: "id", placeholder: "a new reader" }),
        field(asked, "current", "While reading", { kind: "id", placeholder: "an article’s id" }),
        variants.length > 0 && field(asked, "index", "Variant", { kind: "choice", choices: [["", "Their own"], ...variants] }),
      ),
      h("p", { class: "fault general", role: "alert" }),
    );
  }

  options.addEventListener("submit", (event) => event.preventDefault());
  options.addEventListener("input", () => refreshAfter(TYPING_PAUSE_MS));
  form.addEventListener("input", () => {
    showOptions(); // a variant may have been renamed
    refreshAfter(TYPING_PAUSE_MS);
  });
  addEventListener("keylost", () => (asked = {}));

  /** Of this rail's `draft`, beside what was `saved`, or of none. */
  return (given) => {
    edit = given;
    if (!edit) return [options, byId("preview"), byId("preview-note")].forEach((part) => fill(part));
    showOptions();
    refresh();
  };
}

/** Readers are split anew for each test, so only one that is under way can tell. */
async function variantOf({ user_id }, edit, signal) {
  if (!user_id || !edit.draft.variants.length || startsTest(edit)) return null;
  const body = { rail: edit.saved.name, user_id, k: 1 };
  return (await call("POST", "recommend", { body, signal }).catch(nullOn(404)))?.variant ?? null;
}

const which = ({ variant, isOwn }) => variant && `This ${isOwn ? "reader is in" : "is"} the variant “${variant}”.`;

function whose({ history, unknown_ids: unknown }, { user_id: reader, current }) {
  if (unknown.includes(current)) return `No article has the id “${current}”.`;
  if (reader && !history.length) return "This reader has no stored click, so they get what a new reader gets.";
  return history.length ? `From ${count(history.length, "article")} read.` : null;
}

function list(answer, tools) {
  const entry = (item) => {
    const badges = [
      item.source === "pinned" && h("span", { class: "badge" }, "pinned"),
      item.terms.boost ? h("span", { class: "badge plain" }, item.terms.boost > 0 ? "boosted" : "lowered") : null,
    ];
    return card(item, answer, badges, item.title, h("p", { class: "reason", dir: "auto" }, item.reason), h("p", { class: "tools" }, tools(item)));
  };
  return rankedList(answer.items.map(entry));
}
