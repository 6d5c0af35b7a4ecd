// From the host's calls, a batch at a time, to the operator's handlers, a row at a time.

import type { Bytes, Descriptor, Failure, Table, TimeDomain } from "weir:operator/types@0.1.0";

import { Call, NO_SLOT, setCall } from "./call.js";
import { applyChanges, dropChanges } from "./changes.js";
import { Context } from "./context.js";
import { hooks, inputs, outputs, states } from "./registry.js";
import { writeEarlyLines } from "./runtime/console.js";
import { describeThrown } from "./runtime/inspect.js";
import type { FoldHandle } from "./state/fold.js";

const ctx = new Context();

/** The exports of the `handler` interface. Each reports a failure by throwing it. */
export const handler = {
  describe(): Descriptor {
    return {
      inputs: inputs.map((input) => input.descriptor),
      outputs: outputs.map((output) => output.descriptor),
      states: states.map((state) => state.descriptor),
      windowed: hooks.onWindow !== undefined,
    };
  },

  process(input: number, records: Table, slots: Bytes): void {
    const { read, onRecord } = inputs[input]!;
    const recordAt = read(records);
    forEachRow(slots.length > 0 ? new Int32Array(slots.buffer) : noSlots(records.rows), onRecord, recordAt);
  },

  onTimers(domain: TimeDomain, rows: number): void {
    // Timers may be restored into an operator that no longer handles them.
    if (hooks.onTimer) forEachRow(ownSlots(rows), hooks.onTimer, () => ({ time: ctx.time, domain }));
  },

  onWindows(rows: number): void {
    forEachRow(ownSlots(rows), hooks.onWindow!, () => ctx.window);
  },

  merge(state: number, target: Bytes, source: Bytes): Bytes {
    return withoutRows(() => (states[state] as FoldHandle).merge(target, source));
  },

  check(state: number, value: Bytes): void {
    withoutRows(() => states[state]!.parse(value));
  },

  onKeys(input: number, cause: Table, rows: number): void {
    const { descriptor, read, onKey } = inputs[input]!;
    if (!onKey) fail(null, `keys are to be visited, but input \`${descriptor.name}\` has no \`onKey\``);
    const recordAt = read(cause);
    forEachRow(ownSlots(rows), onKey, () => recordAt(0));
  },

  onRestore(): void {
    if (hooks.onRestore) forEachRow(noSlots(1), hooks.onRestore, () => ctx);
  },

  onFinish(): void {
    if (hooks.onFinish) forEachRow(noSlots(1), hooks.onFinish, () => ctx);
  },
};

/** Makes one call of a handler for each row, whose slot is in `slots`. */
function forEachRow<T>(slots: Int32Array, handle: (item: T, ctx: Context) => void, itemAt: (row: number) => T): void {
  const call = new Call(slots.length);
  const buffered = [...states, ...outputs];
  writeEarlyLines();
  setCall(call);
  try {
    for (let row = 0, rows = slots.length; row < rows; row++) {
      call.row = row;
      call.slot = slots[row]!;
      handle(itemAt(row), ctx);
    }
    for (const part of buffered) part.flush();
    applyChanges();
  } catch (thrown) {
    fail(call.row, describeThrown(thrown));
  } finally {
    setCall(undefined);
    for (const part of buffered) part.reset();
    dropChanges();
  }
}

function withoutRows<T>(work: () => T): T {
  try {
    return work();
  } catch (thrown) {
    fail(null, describeThrown(thrown));
  }
}

function ownSlots(rows: number): Int32Array {
  return new Int32Array(rows).map((_, row) => row);
}

function noSlots(rows: number): Int32Array {
  return new Int32Array(rows).fill(NO_SLOT);
}

function fail(row: number | null, message: string): never {
  // eslint-disable-next-line @typescript-eslint/only-throw-error -- the bindings take what is thrown as the `err` case
  throw { row, message: message.toWellFormed() } satisfies Failure;
}
