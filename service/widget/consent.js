// What the page says of its reader, and whether a later refusal or sign-out overrules it.

import { DAY_MS, endReaders } from "./anonymous.js";
import { warn } from "./calls.js";
import { arrival, revisited } from "./page.js";
import { REFUSED, SIGNED_OUT, attempt, discard, discardTraces, store, stored } from "./storage.js";

const root = document.documentElement;
const CONSENT = "data-gateformer-consent";
const ATTRIBUTES = [CONSENT, "data-gateformer-token", "data-gateformer-signed-out"];

const reused = arrival?.type === "back_forward" || arrival?.deliveryType === "cache";
/** When the markup was asked for. Null if it is from the HTTP cache, and so of any age. */
const LOADED = reused && !arrival.transferSize ? null : performance.timeOrigin;

/** A mark that lies in the future was made before the clock was set back. */
const follows = (time, mark) => !mark || (time !== null && (time > mark || mark > Date.now()));

export function memberOf(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).sub;
  } catch {
    return token;
  }
}

/** Tell every other page, whether it is open or is restored later. */
function leave(mark) {
  attempt(discardTraces);
  attempt(() => store(mark, Date.now()));
  endReaders().catch(warn);
}

/** Whether what was opened at this time may have been opened by a member who has signed out. */
export function isLeftOver(opened) {
  const mark = stored(SIGNED_OUT);
  // Signing out often ends by loading the same article again.
  const again = opened === performance.timeOrigin && revisited && Date.now() - mark < DAY_MS;
  return again || !follows(opened, mark);
}

export class Consent {
  #said = {};
  /** The last sign-out before the page gave its token. Any other ends that token. */
  #signOutBefore;

  /** `heard` is called when the page has said something new. It is told if that was a yes. */
  listen(heard) {
    const hear = (time, written) => {
      const before = this.#said;
      const [consent, token, out] = ATTRIBUTES.map((name) => root.getAttribute(name));
      this.#said = { consent, token, out: out !== null };
      attempt(() => this.#hearMember(before, time));
      const agreed = written && attempt(() => this.#hearConsent(before, time));
      if (agreed || JSON.stringify(before) !== JSON.stringify(this.#said)) heard(agreed);
    };
    new MutationObserver((changes) => {
      hear(Infinity, changes.some(({ attributeName }) => attributeName === CONSENT));
    }).observe(root, { attributeFilter: ATTRIBUTES });
    hear(LOADED, true);
  }

  #hearMember(before, time) {
    const { token, out } = this.#said;
    const replaced = before.token && memberOf(before.token) !== memberOf(token) && this.#signedIn;
    if (replaced || (time !== null && out && !before.out)) leave(SIGNED_OUT);
    if (token === before.token) return;
    const mark = stored(SIGNED_OUT);
    this.#signOutBefore = follows(time, mark) ? mark : undefined;
    if (token && !this.#signedIn) warn("the token is unused: its page may predate a sign-out");
  }

  #hearConsent(before, time) {
    const { consent } = this.#said;
    const [changed, mark] = [consent !== before.consent, stored(REFUSED)];
    if (consent === "no" && time !== null && (changed || !mark)) leave(REFUSED);
    // A script may repeat an old yes. It is a new one only if the reader has just acted.
    const meant = changed || (mark && navigator.userActivation?.isActive);
    const agreed = consent === "yes" && meant && follows(time, mark);
    if (agreed) discard(REFUSED);
    return agreed;
  }

  signOut() {
    this.#signOutBefore = undefined;
    delete root.dataset.gateformerToken;
    leave(SIGNED_OUT);
  }

  get #signedIn() {
    return this.#signOutBefore === stored(SIGNED_OUT);
  }

  /** The token of the member who is signed in, whether or not they may be followed. */
  get member() {
    return this.#said.token && this.#signedIn ? this.#said.token : null;
  }

  get given() {
    return this.#said.consent === "yes" && !stored(REFUSED);
  }

  get countsPassersBy() {
    return root.dataset.gateformerCount !== "no";
  }

  get refused() {
    const { consent } = this.#said;
    const signalled = consent !== "yes" && navigator.globalPrivacyControl;
    return consent === "no" || signalled || stored(REFUSED);
  }
}
