// The root of the SDK's bundle. It completes the engine's globals, loads the operator and exports it to the host.

import { inputs } from "../registry.js";
import { console } from "./console.js";
import { describeThrown } from "./inspect.js";
import { endBuilding, isBuilding } from "./phase.js";
import { crypto, random } from "./random.js";
import { prepareStackTrace } from "./stack.js";
import { TextDecoder, TextEncoder } from "./text.js";

export { handler } from "../dispatch.js";
export * from "../index.js";

/** The default of 10 would be spent on the SDK's own frames. */
const MOST_FRAMES = 50;

/** Runs the top level of the operator's modules. What it throws is the build's error. */
export async function load(importOperator: () => Promise<unknown>): Promise<void> {
  Object.assign(globalThis, { console, crypto, performance: instanceClock(), TextDecoder, TextEncoder });
  Object.assign(Math, { random });
  Object.assign(Error, { prepareStackTrace, stackTraceLimit: MOST_FRAMES });
  try {
    await importOperator();
    if (inputs.length === 0) throw new Error("the operator has no input; declare one with `input`");
  } catch (thrown) {
    // The build shows what is between the marks, and not the engine's words around them.
    throw new Error(`<report>${describeThrown(thrown)}</report>`, { cause: thrown });
  }
  refusePromises();
  endBuilding();
}

/** The engine's own counts from a moment in the build. */
function instanceClock(): Performance {
  const engineClock = performance;
  let origin: number | undefined;
  return {
    now() {
      const now = engineClock.now();
      return isBuilding ? 0 : now - (origin ??= now);
    },
  };
}

/**
 * Nothing runs after a handler has returned, so work that waits on a promise would be lost. The build compiles async
 * functions to uses of the global `Promise`, so that they are refused too.
 */
function refusePromises(): void {
  const refuse = (): never => {
    throw new TypeError("a handler cannot use async functions or promises, as it must be done when it returns");
  };
  Promise.prototype.then = refuse;
  Object.assign(globalThis, { Promise: new Proxy(Promise, { construct: refuse }), queueMicrotask: refuse });
}
