// Lists, of a key or of a task.

import { listRead } from "weir:operator/state@0.1.0";

import { addChange, applyChanges, Change } from "../changes.js";
import { pack, Reader } from "../values/binary.js";
import type { Held } from "../values/codec.js";
import type { Value, ValueType } from "../values/types.js";
import { type State, StateHandle, type StateOptions } from "./state.js";

/** A list. Iterating it reads a page at a time, and throws if the list is changed meanwhile. */
export interface ListState<T> extends State, Iterable<T> {
  /** Adds elements to the end. It never reads the list. */
  push(...elements: T[]): void;
  /** All the elements. Iterate a list that may be long. */
  get(): T[];
  /** Replaces the elements. */
  set(elements: Iterable<T>): void;
  /** Removes all the elements and returns them. */
  take(): T[];
  isEmpty(): boolean;
}

/**
 * Declares a list for each key.
 *
 * ```ts
 * const prices = listState("prices", t.decimal);
 * ```
 */
export function listState<V extends ValueType>(name: string, type: V, options?: StateOptions): ListState<Value<V>> {
  return new ListHandle(name, type, (val) => ({ tag: "list", val }), options);
}

/** Declares a list for each task. When parallelism changes, all tasks' elements are dealt round-robin. */
export function splitListState<V extends ValueType>(name: string, type: V): ListState<Value<V>> {
  return new ListHandle(name, type, (val) => ({ tag: "split-list", val }));
}

/** Declares a list for each task. On every restore it gets all tasks' elements; keep this task's in `onRestore`. */
export function unionListState<V extends ValueType>(name: string, type: V): ListState<Value<V>> {
  return new ListHandle(name, type, (val) => ({ tag: "union-list", val }));
}

class ListHandle<T> extends StateHandle<Held[]> implements ListState<T> {
  /** Counts writes, for iterators to notice them. */
  #version = 0;

  push(...elements: T[]): void {
    this.#append(elements.map(this.codec.hold));
  }

  get(): T[] {
    const known = this.#read(this.slot());
    return known ? (known.map(this.codec.give) as T[]) : [...this];
  }

  set(elements: Iterable<T>): void {
    const held = [...elements].map(this.codec.hold);
    this.clear();
    this.#append(held);
  }

  take(): T[] {
    const elements = this.get();
    this.clear();
    return elements;
  }

  isEmpty(): boolean {
    const slot = this.slot();
    const known = this.content(slot);
    return known ? known.length === 0 : this.isEmptyInHost(slot);
  }

  override clear(): void {
    super.clear();
    this.#version++;
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#iterate(this.slot(), this.rowGuard());
  }

  protected empty(): Held[] {
    return [];
  }

  protected decode(reader: Reader, length: number): Held[] {
    const { decode } = this.codec;
    const elements = [];
    for (const end = reader.position + length; reader.position < end;) elements.push(decode(reader, reader.length()));
    return elements;
  }

  /** It takes held elements, so that a write with a bad one among them changes nothing. */
  #append(elements: Held[]): void {
    const slot = this.slot();
    this.#version++;
    for (const held of elements) {
      const known = this.contentToUpdate(slot);
      const entry = pack(this.codec.encode(held));
      addChange(Change.ListAppend, this.id, slot, entry);
      if (known) this.bound(slot, known.push(held), entry);
    }
  }

  /** The whole list, unless the host must be asked. */
  #read(slot: number): Held[] | undefined {
    const known = this.content(slot);
    if (known && this.reportsReads()) addChange(Change.Touch, this.id, slot, "");
    return known;
  }

  *#iterate(slot: number, checkRow: () => void): Generator<T> {
    checkRow();
    const version = this.#version;
    const known = this.#read(slot);
    for (const page of known ? [known] : this.#hostPages(slot)) {
      for (const held of page) {
        yield this.codec.give(held) as T;
        checkRow();
        if (this.#version !== version) throw new Error(`${this.place} was changed while it was being iterated`);
      }
    }
  }

  *#hostPages(slot: number): Generator<Held[]> {
    applyChanges();
    for (let cursor: bigint | null = 0n; cursor !== null;) {
      const { elements, next } = listRead(this.id, slot, cursor);
      yield this.decode(new Reader(elements), elements.length);
      cursor = next;
    }
  }
}
