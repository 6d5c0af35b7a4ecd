// The change list of wit/README.md: writes to state and timers that have not gone to the host yet.

import { apply } from "weir:operator/bulk@0.1.0";

import { type Binary, fromCharCode, toBytes } from "./values/binary.js";
import { mismatch } from "./values/codec.js";

export const enum Change {
  Clear,
  ValueSet,
  ListAppend,
  MapPut,
  MapRemove,
  Touch,
  MapTouch,
  RegisterTimer,
  DeleteTimer,
}

/** The list is applied when it reaches this size, which also keeps it within the host's count of changes. */
const MOST_BYTES = 1 << 20;

let pending: Binary[] = [];
let pendingBytes = 0;

/** Adds a change. For a timer, `state` is its domain. */
export function addChange(change: Change, state: number, slot: number, operands: Binary): void {
  const header = fromCharCode(
    change,
    0,
    state & 255,
    state >> 8,
    slot & 255,
    (slot >> 8) & 255,
    (slot >> 16) & 255,
    slot >> 24,
  );
  pending.push(header, operands);
  if ((pendingBytes += 8 + operands.length) >= MOST_BYTES) applyChanges();
}

/** The host sees no change before this, so it must come before any call that reads state. */
export function applyChanges(): void {
  if (pendingBytes === 0) return;
  apply(toBytes(pending.join("")));
  dropChanges();
}

export function dropChanges(): void {
  pending = [];
  pendingBytes = 0;
}

/** The number by which a change names a domain. It throws on anything else. */
export function domainCode(domain: unknown, place: string): number {
  if (domain === "event") return 0;
  if (domain === "processing") return 1;
  throw mismatch(place, '"event" or "processing"', domain);
}
