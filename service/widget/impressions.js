// An item is seen once half of it has been on the screen for an unbroken second.

const SEEN_MS = 1000;

const watched = new Map();
const onScreen = new IntersectionObserver((changes) => {
  for (const { target, intersectionRatio } of changes) {
    const item = watched.get(target);
    clearTimeout(item?.timer);
    if (item && intersectionRatio >= 0.5 && !document.hidden) item.timer = setTimeout(item.seen, SEEN_MS);
  }
}, { threshold: 0.5 });

export function watch(card, seen) {
  unwatch(card);
  watched.set(card, { seen });
  onScreen.observe(card);
}

export function unwatch(card) {
  clearTimeout(watched.get(card)?.timer);
  watched.delete(card);
  onScreen.unobserve(card);
}

// Each clock starts again, and runs only while the tab is in view.
document.addEventListener("visibilitychange", () => {
  for (const [card, { seen }] of [...watched]) watch(card, seen);
});
