// Building the page. A string only ever becomes a text node or an attribute's value.

import { holdFocus } from "./focus.js";

const SVG_TAGS = new Set(["svg", "g", "line", "circle", "text", "title"]);
const LONGEST_QUOTE = 60;
const TYPING_PAUSE_MS = 200;

export const byId = (id) => document.getElementById(id);
export const uniqueId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** An element. In `properties`, "onclick" adds a listener and "--hue" sets a style variable. */
export function h(tag, properties = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value === null || value === undefined || (value === false && !name.startsWith("aria-"))) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

/** Replace what an element holds, and keep the keyboard's place. */
export function fill(element, ...children) {
  const restoreFocus = holdFocus(element);
  element.replaceChildren(...nodes(children));
  restoreFocus();
}

export const button = (label, onclick, more) => h("button", { type: "button", onclick, ...more }, label);
export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);
export const warnings = (texts) =>
  texts.length > 0 && h("ul", { class: "warnings", "aria-label": "Warnings" }, texts.map((text) => h("li", { class: "notice" }, text)));

/** A link to the article's own page, if that is on the web. */
export function link({ url, title }) {
  if (!/^https?:\/\//i.test(url ?? "")) return null;
  const away = { target: "_blank", rel: "noopener noreferrer" };
  return h("a", { href: url, "aria-label": `Open ${title}`, ...away }, "Open ↗");
}

/** A function that runs the task after a pause, unless it is called again meanwhile. */
export function delayed(task, ms = TYPING_PAUSE_MS) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => task(), ms);
  };
}

const clearToastSoon = delayed(() => fill(byId("toast")), 4000);

export function announce(message) {
  fill(byId("toast"), message);
  clearToastSoon();
}

export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());
export const sentence = (text) => capitalised(text).replace(/\.?$/, ".");

export const whole = (number) => number.toLocaleString("en");
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function shortened(text) {
  const points = [...text];
  return points.length > LONGEST_QUOTE ? `${points.slice(0, LONGEST_QUOTE).join("")}…` : text;
}

const UNITS = [["year", 525_960], ["day", 1440], ["hour", 60], ["minute", 1]];

export function ago(time, now) {
  const minutes = (now - new Date(time)) / 60_000;
  const [unit, length] = UNITS.find(([, least]) => minutes >= least) ?? [];
  return unit ? `${count(Math.floor(minutes / length), unit)} ago` : "just now";
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const signed = (value, digits) =>
  value
    .toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: digits, maximumFractionDigits: digits })
    .replace("-", "−");

/** A boost keeps its time as it was sent, which may be in seconds, or in UTC with no zone. */
export const dateOf = (time) => new Date(/^[\d.]+$/.test(time) ? 1000 * time : /[T ][\d:.]+$/.test(time) ? `${time}Z` : time);
export const moment = (time) => dateOf(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

function nodes(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}
