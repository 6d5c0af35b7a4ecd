// Maps, of a key or broadcast.

import { mapGet, mapRead } from "weir:operator/state@0.1.0";

import { addChange, applyChanges, Change } from "../changes.js";
import { type Binary, pack, Reader, toBytes } from "../values/binary.js";
import { decodeWhole, type Held } from "../values/codec.js";
import { type KeyCodec, keyCodec } from "../values/map-keys.js";
import { scalarCodec } from "../values/rows.js";
import type { Type, Value, ValueType } from "../values/types.js";
import { type State, StateHandle, type StateOptions } from "./state.js";

/**
 * A map that works as `Map` does, but compares keys by value and iterates in their order, a page at a time. It may be
 * changed while it is iterated.
 */
export interface MapState<K, V> extends State, Iterable<[K, V]> {
  get(key: K): V | undefined;
  has(key: K): boolean;
  set(key: K, value: V): this;
  /** Removes an entry, if it is there. It never reads the map. */
  delete(key: K): void;
  isEmpty(): boolean;
  /** The entries, from the start or from the first key after `after`. */
  entries(options?: { after?: K | undefined }): IteratorObject<[K, V], undefined>;
  keys(): IteratorObject<K, undefined>;
  values(): IteratorObject<V, undefined>;
}

type MapKey = boolean | bigint | number | string | Uint8Array;

/**
 * Declares a sorted map for each key. Its keys may be bool, int, safeInt, text, bytes or timestamp.
 *
 * ```ts
 * const spend = mapState("spend", t.text, t.int);
 * ```
 */
export function mapState<K extends MapKey, V extends ValueType>(
  name: string,
  keyType: Type<K, false>,
  valueType: V,
  options?: StateOptions,
): MapState<K, Value<V>> {
  return new MapHandle(name, keyType, valueType, "map", options);
}

/** Declares a map that is the same in every task. Every handler may read it, but only a broadcast input's may write. */
export function broadcastState<K extends MapKey, V extends ValueType>(
  name: string,
  keyType: Type<K, false>,
  valueType: V,
): MapState<K, Value<V>> {
  return new MapHandle(name, keyType, valueType, "broadcast");
}

type Entries = Map<Binary, Held>;

class MapHandle<K, V> extends StateHandle<Entries> implements MapState<K, V> {
  readonly #keys: KeyCodec<K>;
  /** Counts writes, for iterators to notice them. */
  #version = 0;
  /** The key of the latest write, unless that was a clear. */
  #lastWritten: Binary | undefined;

  constructor(name: string, keyType: Type<K>, type: ValueType, tag: "map" | "broadcast", options?: StateOptions) {
    const keyPlace = `a key of state \`${name}\``;
    const key = scalarCodec(keyType, keyPlace);
    super(name, type, (value) => ({ tag, val: { key: key.valueType.val, value } }), options);
    this.#keys = keyCodec(key, keyPlace);
  }

  get(key: K): V | undefined {
    const held = this.#find(key);
    return held === undefined ? undefined : (this.codec.give(held) as V);
  }

  has(key: K): boolean {
    return this.#find(key) !== undefined;
  }

  set(key: K, value: V): this {
    const slot = this.slot();
    const binaryKey = this.#keys.encode(key);
    const held = this.codec.hold(value);
    const known = this.contentToUpdate(slot);
    const entry = pack(binaryKey) + pack(this.codec.encode(held));
    addChange(Change.MapPut, this.id, slot, entry);
    if (known) this.bound(slot, known.set(binaryKey, held).size, entry);
    this.#noteWrite(binaryKey);
    return this;
  }

  delete(key: K): void {
    const slot = this.slot();
    const binaryKey = this.#keys.encode(key);
    this.contentToUpdate(slot)?.delete(binaryKey);
    addChange(Change.MapRemove, this.id, slot, pack(binaryKey));
    this.#noteWrite(binaryKey);
  }

  override clear(): void {
    super.clear();
    this.#noteWrite(undefined);
  }

  isEmpty(): boolean {
    const slot = this.slot();
    const known = this.content(slot);
    return known ? known.size === 0 : this.isEmptyInHost(slot);
  }

  entries({ after }: { after?: K | undefined } = {}): IteratorObject<[K, V], undefined> {
    const start = after === undefined ? undefined : this.#keys.encode(after);
    const entries = this.#iterate(this.slot(), this.rowGuard(), start);
    return entries.map(([key, held]) => [this.#keys.decode(key), this.codec.give(held) as V]);
  }

  keys(): IteratorObject<K, undefined> {
    return this.#iterate(this.slot(), this.rowGuard()).map(([key]) => this.#keys.decode(key));
  }

  values(): IteratorObject<V, undefined> {
    return this.#iterate(this.slot(), this.rowGuard()).map(([, held]) => this.codec.give(held) as V);
  }

  [Symbol.iterator](): Iterator<[K, V]> {
    return this.entries();
  }

  protected empty(): Entries {
    return new Map();
  }

  protected decode(reader: Reader, length: number): Entries {
    const { decode } = this.codec;
    const entries: Entries = new Map();
    for (const end = reader.position + length; reader.position < end;) {
      entries.set(reader.binary(reader.length()), decode(reader, reader.length()));
    }
    return entries;
  }

  #find(key: K): Held | undefined {
    const slot = this.slot();
    const binaryKey = this.#keys.encode(key);
    const known = this.content(slot);
    if (known) {
      if (this.reportsReads()) addChange(Change.MapTouch, this.id, slot, pack(binaryKey));
      return known.get(binaryKey);
    }
    applyChanges();
    const bytes = mapGet(this.id, slot, toBytes(binaryKey));
    return bytes ? decodeWhole(this.codec, bytes) : undefined;
  }

  #noteWrite(key: Binary | undefined): void {
    this.#version++;
    this.#lastWritten = key;
  }

  /** A write ahead of the iterator has it read its page again, so what it sees does not depend on where pages end. */
  *#iterate(slot: number, checkRow: () => void, after?: Binary): Generator<[Binary, Held], undefined> {
    checkRow();
    for (let page = this.#page(slot, after); page.length > 0; page = this.#page(slot, after)) {
      for (const entry of page) {
        const version = this.#version;
        after = entry[0];
        yield entry;
        checkRow();
        const writes = this.#version - version;
        const isOnlyBehind = writes === 1 && this.#lastWritten !== undefined && this.#lastWritten <= after;
        if (writes > 0 && !isOnlyBehind) break;
      }
    }
  }

  /** The next entries in key order. None means the end. */
  #page(slot: number, after: Binary | undefined): [Binary, Held][] {
    // Where reads refresh, the host hands over entries one by one, and so refreshes only those that are reached.
    const known = this.reportsReads() ? undefined : this.content(slot);
    if (known) {
      const keys = [...known.keys()].filter((key) => after === undefined || key > after);
      return keys.sort().map((key) => [key, known.get(key)!]);
    }
    applyChanges();
    const bytes = mapRead(this.id, slot, after === undefined ? null : toBytes(after));
    return [...this.decode(new Reader(bytes), bytes.length)];
  }
}
