// Declaring the operator's inputs, and the functions that the host calls.

import type { Context, Timer, Window } from "./context.js";
import { checkDeclaration, checkFunction, type Hooks, hooks, type Input, inputs, placeOf } from "./registry.js";
import { Layout, tableReader } from "./values/rows.js";
import type { Row, Schema } from "./values/types.js";

/** Unlike `void` alone, this refuses an async function. */
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type
type Nothing = void | undefined;

/** Handles one record, timer or window. If it throws, all that it did is undone. */
export type Handler<T> = (item: T, ctx: Context) => Nothing;

/**
 * Declares a stream that the operator reads.
 *
 * ```ts
 * input("txns", { amount: t.int }, (txn, ctx) => {
 *   console.log(ctx.key, "paid", txn.amount);
 * });
 * ```
 */
export function input<S extends Schema>(name: string, schema: S, onRecord: Handler<Row<S>>): void {
  addInput(name, schema, false, onRecord as Handler<unknown>, undefined);
}

/**
 * Declares a stream of which every task gets every record. Its records have no key, and may write broadcast state.
 *
 * If `onRecord` calls {@link Context.visitKeys}, `onKey` is called with the same record for each of those keys.
 */
export function broadcastInput<S extends Schema>(
  name: string,
  schema: S,
  onRecord: Handler<Row<S>>,
  onKey?: Handler<Row<S>>,
): void {
  addInput(name, schema, true, onRecord as Handler<unknown>, onKey as Input["onKey"]);
}

/** Declares the handler of timers that are due. */
export function onTimer(handler: Handler<Timer>): void {
  setHook("onTimer", handler);
}

/** Declares the handler of complete windows. The job then says which windows, and keyed state belongs to a window. */
export function onWindow(handler: Handler<Window>): void {
  setHook("onWindow", handler);
}

/** Declares what runs once in each task after a restore, before any record. It has no key. */
export function onRestore(handler: (ctx: Context) => Nothing): void {
  setHook("onRestore", handler);
}

/** Declares what runs once in each task when the input has drained, after the last timer. It has no key. */
export function onFinish(handler: (ctx: Context) => Nothing): void {
  setHook("onFinish", handler);
}

function addInput(
  name: string,
  schema: Schema,
  broadcast: boolean,
  onRecord: Input["onRecord"],
  onKey: Input["onKey"],
) {
  const place = placeOf("input", name, inputs);
  const layout = new Layout(schema, place);
  checkFunction(`the handler of ${place}`, onRecord);
  if (onKey !== undefined) checkFunction(`the key handler of ${place}`, onKey);
  inputs.push({ descriptor: { name, fields: layout.fields, broadcast }, read: tableReader(layout), onRecord, onKey });
}

function setHook<Name extends keyof Hooks>(name: Name, handler: Required<Hooks>[Name]): void {
  checkDeclaration(name, name in hooks);
  checkFunction(`the handler of ${name}`, handler);
  hooks[name] = handler;
}
