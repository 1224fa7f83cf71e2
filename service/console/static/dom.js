// Building the page. A string only ever becomes a text node or an attribute's value.

export const byId = (id) => document.getElementById(id);

/** An element. In `properties`, "onclick" adds a listener and "--hue" sets a style variable. */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

/** Replace what an element holds. Focus stays with the control of the same `data-key`, or close by. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...nodes(children));
  if (!focused) return;
  const same = [...element.querySelectorAll("[data-key]")].find(
    (control) => control.dataset.key === focused.dataset.key,
  );
  const heading = element.closest("section")?.querySelector("h1, h2");
  (same ?? heading)?.focus({ preventScroll: true });
}

/** A link to the article's own page, if that is on the web. */
export function link({ url, title }) {
  if (!/^https?:\/\//i.test(url ?? "")) return null;
  const away = { target: "_blank", rel: "noopener noreferrer" };
  return h("a", { href: url, "aria-label": `Open ${title}`, ...away }, "Open ↗");
}

let toastTimer;

export function announce(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 4000);
}

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const UNITS = [["year", 525_960], ["day", 1440], ["hour", 60], ["minute", 1]];

export function ago(time, now) {
  const minutes = (now - new Date(time)) / 60_000;
  const [unit, length] = UNITS.find(([, least]) => minutes >= least) ?? [];
  return unit ? `${count(Math.floor(minutes / length), unit)} ago` : "just now";
}

export const percent = (share) => `${Math.round(100 * share)}%`;

function nodes(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}
