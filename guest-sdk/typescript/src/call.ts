// The host's current call: where in it the operator is, and the columns that have been fetched for it.

import * as host from "weir:operator/call@0.1.0";
import type { Bytes } from "weir:operator/types@0.1.0";

import { readTexts } from "./values/columns.js";

export const NO_SLOT = -1;

export class Call {
  row = 0;
  /** The current row's slot, if it has a key. */
  slot = NO_SLOT;
  #keys: ((slot: number) => string) | undefined;
  #times: BigInt64Array | undefined;
  #watermarks: BigInt64Array | undefined;
  #windows: BigInt64Array | undefined;

  constructor(readonly rows: number) {}

  key(): string {
    return this.slot === NO_SLOT ? "" : (this.#keys ??= readTexts(host.keys()))(this.slot);
  }

  time(): bigint {
    return (this.#times ??= words(host.times()))[this.row]!;
  }

  watermark(): bigint {
    return (this.#watermarks ??= words(host.watermarks()))[this.row]!;
  }

  /** The start and the end of the current row's window, or nothing. */
  window(): BigInt64Array {
    const windows = (this.#windows ??= words(host.windows()));
    return this.slot === NO_SLOT ? windows.subarray(0, 0) : windows.subarray(2 * this.slot, 2 * this.slot + 2);
  }
}

/** There is none while the module loads, and while accumulators merge. */
export let call: Call | undefined;

export function setCall(current: Call | undefined): void {
  call = current;
}

/** Fails a use of something outside a call. */
export function outsideCall(place: string): never {
  throw new Error(`${place} can be used only while a handler runs`);
}

function words(bytes: Bytes): BigInt64Array {
  return new BigInt64Array(bytes.buffer);
}
