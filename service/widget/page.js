// The page that the widget is on: how it came, when it is whole, and its address.

const ADDRESS = location.href;
const LONGEST_ID = 2048;
let page;

export const [arrival] = performance.getEntriesByType("navigation");
export const revisited = arrival?.type !== "navigate" || document.referrer === location.href;

/** With `async` the widget may run before a rail's template, or the script that gives consent. */
export const parsed = new Promise((go) => {
  if (arrival?.domContentLoadedEventStart || document.readyState === "complete") go();
  document.addEventListener("DOMContentLoaded", go);
  addEventListener("load", go);
});

/** When the page came to show an article. Its `first` has been there since the page was asked for. */
export const openedAt = (first) => (first && location.href === ADDRESS ? performance.timeOrigin : Date.now());

/** This page's address as a `current`, and when it was `opened`. A fragment may hold a secret. */
export function thisPage() {
  const canonical = document.querySelector("link[rel~=canonical i]")?.href;
  const address = (canonical || location.href).replace(/#(?![/!]).*/, "");
  if (address !== page?.address) page = { address, opened: openedAt(!page) };
  return { current: address.length > LONGEST_ID ? undefined : address, opened: page.opened };
}
