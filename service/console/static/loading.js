// Keeping a part of the page in step with the service.

import { call } from "./api.js";
import { byId, h } from "./dom.js";
import { showDegraded, showFailure } from "./notices.js";

/**
 * Runs tasks of which only the newest counts: each aborts the last, whose outcome is dropped.
 * A task is given `ask`, which is `call` for as long as the task counts.
 */
export function newestOnly(task, done, failed) {
  let controller;
  return async (...given) => {
    controller?.abort();
    const own = (controller = new AbortController());
    const { signal } = own;
    addEventListener("keylost", () => own.abort(), { signal });
    const degraded = new Set();
    const ask = async (method, path, options) => {
      const answer = await call(method, path, { ...options, signal });
      for (const reason of answer.degraded) degraded.add(reason);
      return answer;
    };
    await task(ask, ...given).finally(released).then(
      (result) => signal.aborted || done(result, [...degraded]),
      (error) => signal.aborted || failed(error, ...given),
    );
  };
}

/** A control that is drawn again between a press and its release gets no click. */
async function released() {
  while (document.querySelector(":is(a, button, summary):active")) await new Promise(requestAnimationFrame);
}

/** As `newestOnly`, and it tells of fallbacks and failures. `refused` may show a 422 beside its fields. */
export function loader(what, panels, task, show, refused) {
  const load = newestOnly(
    (...given) => {
      for (const id of panels) byId(id).ariaBusy = true;
      return task(...given);
    },
    (result, degraded) => {
      showDegraded(what, degraded);
      for (const id of panels) settle(byId(id), false);
      show(result);
    },
    (error, ...given) => {
      for (const id of panels) settle(byId(id), true);
      if (!refused || !error.findings?.length) return showFailure(what, `${what} could not be loaded.`, error, () => load(...given));
      showDegraded(what, []);
      refused(error);
    },
  );
  return load;
}

/** Dims what no longer answers the page's question, and says so in words. */
function settle(panel, isStale) {
  panel.ariaBusy = false;
  panel.classList.toggle("stale", isStale);
  panel.querySelector(":scope > header > .outdated")?.remove();
  if (isStale) panel.querySelector(":scope > header > :is(h1, h2)")?.after(h("span", { class: "badge outdated" }, "out of date"));
}
