// What a page imports. `make widget` packs this file and those beside it into one script.

import { warn } from "./calls.js";
import { Rail } from "./rail.js";
import { reader } from "./reader.js";

/** Count a goal, such as "subscribe", for each rail that this reader was served. */
export const goal = (name) => reader.inTurn(() => reader.goal(name)).catch(warn);

/** Erase this reader, in the service and in the browser. It rejects if that fails. */
export const erase = () => reader.inTurn(() => reader.erase());

/** Say that the member has signed out. It holds at once, on every page. */
export const signOut = () => reader.signOut();

if (!customElements.get("gateformer-rail")) customElements.define("gateformer-rail", Rail);
