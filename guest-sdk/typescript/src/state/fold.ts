// Reducing and aggregating state: values that the SDK folds inputs into.

import type { Bytes } from "weir:operator/types@0.1.0";

import { checkFunction } from "../registry.js";
import { toBytes } from "../values/binary.js";
import type { Value, ValueType } from "../values/types.js";
import type { State, StateOptions } from "./state.js";
import { SingleValue } from "./value.js";

/** For each key, what has been made of all the inputs that were added. */
export interface AggregatingState<In, Out = In> extends State {
  /** Folds in an input. */
  add(input: In): void;
  /** The result so far, if any input was added. */
  get(): Out | undefined;
}

/** How inputs are folded into an accumulator. Its functions may change their arguments, but may use no state. */
export interface Aggregate<Accumulator, In, Out> {
  /** Makes the accumulator of no inputs. */
  create(): Accumulator;
  add(accumulator: Accumulator, input: In): Accumulator;
  /** Combines two accumulators, as two session windows become one. */
  merge(accumulator: Accumulator, other: Accumulator): Accumulator;
  result(accumulator: Accumulator): Out;
}

/**
 * Declares, for each key, what a function makes of all the values that were added. The first is kept as it is.
 *
 * ```ts
 * const highest = reducingState("highest", t.float, Math.max);
 * ```
 */
export function reducingState<V extends ValueType>(
  name: string,
  type: V,
  reduce: (soFar: Value<V>, value: Value<V>) => Value<V>,
  options?: StateOptions,
): AggregatingState<Value<V>> {
  checkFunction(`the reducer of state \`${name}\``, reduce);
  const fold: Fold<Value<V>, Value<V>, Value<V>> = {
    add: (soFar, value) => (soFar === undefined ? value : reduce(soFar, value)),
    merge: reduce,
    result: (soFar) => soFar,
  };
  return new FoldHandle(name, type, "reducing", fold, options);
}

/**
 * Declares an accumulator for each key. `type` is the accumulator's.
 *
 * ```ts
 * const mean = aggregatingState("mean", { sum: t.float, count: t.safeInt }, {
 *   create: () => ({ sum: 0, count: 0 }),
 *   add: ({ sum, count }, input: number) => ({ sum: sum + input, count: count + 1 }),
 *   merge: (a, b) => ({ sum: a.sum + b.sum, count: a.count + b.count }),
 *   result: ({ sum, count }) => sum / count,
 * });
 * ```
 */
export function aggregatingState<V extends ValueType, In, Out>(
  name: string,
  type: V,
  aggregate: Aggregate<NoInfer<Value<V>>, In, Out>,
  options?: StateOptions,
): AggregatingState<In, Out> {
  for (const method of ["create", "add", "merge", "result"] as const) {
    checkFunction(`\`${method}\` of state \`${name}\``, (aggregate as Partial<typeof aggregate> | undefined)?.[method]);
  }
  const fold: Fold<Value<V>, In, Out> = {
    add: (soFar = aggregate.create(), input) => aggregate.add(soFar, input),
    merge: (soFar, other) => aggregate.merge(soFar, other),
    result: (soFar) => aggregate.result(soFar),
  };
  return new FoldHandle(name, type, "aggregating", fold, options);
}

interface Fold<Accumulator, In, Out> {
  add(soFar: Accumulator | undefined, input: In): Accumulator;
  merge(soFar: Accumulator, other: Accumulator): Accumulator;
  result(soFar: Accumulator): Out;
}

export class FoldHandle<Accumulator = unknown, In = unknown, Out = unknown>
  extends SingleValue<Accumulator>
  implements AggregatingState<In, Out>
{
  readonly #fold: Fold<Accumulator, In, Out>;

  constructor(
    name: string,
    type: ValueType,
    tag: "reducing" | "aggregating",
    fold: Fold<Accumulator, In, Out>,
    options: StateOptions | undefined,
  ) {
    super(name, type, (val) => ({ tag, val }), options);
    this.#fold = fold;
  }

  add(input: In): void {
    this.set(this.#fold.add(this.value(), input));
  }

  get(): Out | undefined {
    const soFar = this.value();
    return soFar === undefined ? undefined : this.#fold.result(soFar);
  }

  merge(target: Bytes, source: Bytes): Bytes {
    const merged = this.#fold.merge(this.parse(target) as Accumulator, this.parse(source) as Accumulator);
    return toBytes(this.codec.encode(this.codec.hold(merged)));
  }
}
