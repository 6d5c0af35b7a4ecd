/**
 * Write weir operators in TypeScript or JavaScript.
 *
 * An operator is a module that declares its states, outputs and inputs. `weir build` turns it into a component.
 *
 * ```ts
 * import { input, output, t, valueState } from "weir";
 *
 * const visits = valueState("visits", t.safeInt);
 * const counts = output("counts", { user: t.text, count: t.safeInt });
 *
 * input("clicks", {}, (_click, ctx) => {
 *   const count = (visits.get() ?? 0) + 1;
 *   visits.set(count);
 *   counts.emit({ user: ctx.key, count });
 * });
 * ```
 *
 * The SDK runs the handler over a whole batch, and crosses into the host a few times per batch. Keep nothing in module
 * variables: the host may replace the instance between any two batches.
 *
 * @module
 */

/* eslint-disable @typescript-eslint/triple-slash-reference -- a project then needs no `types` setting */
/// <reference path="./globals.d.ts" />
/// <reference path="./host.d.ts" />

export type { Context, TimeDomain, Timer, Window } from "./context.js";
export { broadcastInput, type Handler, input, onFinish, onRestore, onTimer, onWindow } from "./handlers.js";
export { type Output, output } from "./output.js";
export { type Aggregate, type AggregatingState, aggregatingState, reducingState } from "./state/fold.js";
export { type ListState, listState, splitListState, unionListState } from "./state/list.js";
export { broadcastState, type MapState, mapState } from "./state/map.js";
export type { State, StateOptions, Ttl } from "./state/state.js";
export { type ValueState, valueState } from "./state/value.js";
export { Decimal } from "./values/decimal.js";
export type { Json } from "./values/json.js";
export { type Row, type Schema, t, type Type, type Value, type ValueType } from "./values/types.js";
