// For how long an article is read: its tab is in view, and the reader has lately done something.

const IDLE_MS = 30_000;
const MOST_SECONDS = 600;
const SIGNS_OF_LIFE = ["scroll", "wheel", "keydown", "pointerdown", "pointermove", "visibilitychange"];

export class Attention {
  article;
  #report;
  #ms = 0;
  /** The last sign of life, or false if the tab was hidden then. */
  #since;

  constructor() {
    for (const sign of SIGNS_OF_LIFE) document.addEventListener(sign, () => this.#count(), { passive: true });
  }

  /** `report` is given the seconds, once. A visitor who agrees in mid-article keeps theirs. */
  start(article, report) {
    if (article !== this.article) this.end();
    this.article = article;
    this.#report = report;
  }

  end() {
    this.#count();
    const seconds = Math.min(Math.round(this.#ms / 1000), MOST_SECONDS);
    if (seconds) this.#report?.(seconds);
    this.article = this.#report = null;
    this.#ms = 0;
  }

  #count() {
    const now = performance.now();
    if (this.article && this.#since !== false) this.#ms += Math.min(now - this.#since, IDLE_MS);
    this.#since = !document.hidden && now;
  }
}
