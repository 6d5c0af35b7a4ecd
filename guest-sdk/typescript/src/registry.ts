// What the operator has declared. It is filled while the operator's module loads, which is during the build.

import type { InputDescriptor, OutputDescriptor, Table } from "weir:operator/types@0.1.0";

import type { Context, Timer, Window } from "./context.js";
import { isBuilding } from "./runtime/phase.js";
import type { StateHandle } from "./state/state.js";
import { mismatch } from "./values/codec.js";

export interface Input {
  readonly descriptor: InputDescriptor;
  readonly read: (table: Table) => (row: number) => unknown;
  readonly onRecord: (record: unknown, ctx: Context) => void;
  readonly onKey: ((record: unknown, ctx: Context) => void) | undefined;
}

/** A state or an output, which keeps something for the length of a call. */
export interface Buffered<Descriptor> {
  readonly descriptor: Descriptor;
  /** Hands over what is pending, as the call has succeeded. */
  flush(): void;
  /** Forgets the call. */
  reset(): void;
}

export interface Hooks {
  onTimer?: (timer: Timer, ctx: Context) => void;
  onWindow?: (window: Window, ctx: Context) => void;
  onRestore?: (ctx: Context) => void;
  onFinish?: (ctx: Context) => void;
}

export const inputs: Input[] = [];
export const outputs: Buffered<OutputDescriptor>[] = [];
export const states: StateHandle<unknown>[] = [];
export const hooks: Hooks = {};

/** Checks a new declaration's name against the others of its kind, and gives the words that errors name it by. */
export function placeOf(kind: string, name: string, others: readonly { descriptor: { name: string } }[]): string {
  if (typeof name !== "string") throw mismatch(`the first argument of a new ${kind}`, "its name", name);
  const place = `${kind} \`${name}\``;
  checkDeclaration(
    place,
    others.some((other) => other.descriptor.name === name),
  );
  return place;
}

export function checkDeclaration(place: string, isTaken: boolean): void {
  if (!isBuilding) throw new Error(`${place} must be declared at the top level of a module, not in a handler`);
  if (isTaken) throw new Error(`${place} is declared twice`);
}

/** Calling a generator runs none of its code, so it would drop every record without a word. */
export function checkFunction(place: string, candidate: unknown): void {
  if (typeof candidate !== "function") throw mismatch(place, "a function", candidate);
  if (Symbol.toStringTag in candidate) throw new TypeError(`${place} cannot be a generator; emit rows on an output`);
}
