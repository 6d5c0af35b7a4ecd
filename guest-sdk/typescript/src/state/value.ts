// Value state. However often a slot is written in a call, only its last value is encoded.

import { valueGet } from "weir:operator/state@0.1.0";

import { NO_SLOT } from "../call.js";
import { addChange, applyChanges, Change } from "../changes.js";
import { pack, type Reader } from "../values/binary.js";
import { decodeWhole, type Held } from "../values/codec.js";
import type { Value, ValueType } from "../values/types.js";
import { type State, StateHandle, type StateOptions } from "./state.js";

/** One value for each key. */
export interface ValueState<T> extends State {
  /** The value, if there is one. */
  get(): T | undefined;
  /** Replaces the value. */
  set(value: T): void;
  /** Removes the value and returns it. */
  take(): T | undefined;
}

/**
 * Declares one value for each key.
 *
 * ```ts
 * const seen = valueState("seen", t.bool, { ttl: { millis: 3_600_000, clock: "event" } });
 * ```
 */
export function valueState<V extends ValueType>(name: string, type: V, options?: StateOptions): ValueState<Value<V>> {
  return new ValueHandle(name, type, (val) => ({ tag: "value", val }), options);
}

/** A state that holds one value, or none. */
export abstract class SingleValue<T> extends StateHandle<Held | null> {
  /** The slots whose contents the host has not seen, each at most once for a row. The engine's `Set` is far slower. */
  #written: number[] = [];
  #lastWritten = NO_SLOT;

  value(): T | undefined {
    const slot = this.slot();
    const known = this.contents[slot];
    const held = known === undefined ? this.#read(slot) : known;
    return held === null ? undefined : (this.codec.give(held) as T);
  }

  set(value: T): void {
    const slot = this.slot();
    this.contents[slot] = this.codec.hold(value);
    if (slot !== this.#lastWritten) this.#written.push((this.#lastWritten = slot));
  }

  override flush(): void {
    const { id, contents } = this;
    const { encode } = this.codec;
    for (const slot of this.#written) {
      const held = contents[slot] as Held | null;
      // Null means that a clear, or this very value, is on the change list already.
      if (held === null) continue;
      addChange(Change.ValueSet, id, slot, pack(encode(held)));
      contents[slot] = null;
    }
  }

  override reset(): void {
    super.reset();
    this.#written = [];
    this.#lastWritten = NO_SLOT;
  }

  protected empty(): null {
    return null;
  }

  protected decode(reader: Reader, length: number): Held {
    return this.codec.decode(reader, length);
  }

  /** The first read of a slot. Clocks stand still in a call, so a later read has no TTL to refresh. */
  #read(slot: number): Held | null {
    const held = this.content(slot);
    if (held === undefined) {
      applyChanges();
      const bytes = valueGet(this.id, slot);
      return bytes && decodeWhole(this.codec, bytes);
    }
    if (this.reportsReads()) addChange(Change.Touch, this.id, slot, "");
    return held;
  }
}

class ValueHandle<T> extends SingleValue<T> implements ValueState<T> {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- an alias, which saves a call on the hottest path
  readonly get = this.value;

  take(): T | undefined {
    const value = this.value();
    this.clear();
    return value;
  }
}
