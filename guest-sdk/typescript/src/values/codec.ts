// What the SDK needs of a type.
//
// A value has three forms. An operator gives and gets a `T`. The host has bytes. In between the SDK keeps the *held*
// form, which is checked, cannot fail to encode, is never null, and shares nothing mutable with the operator.

import type { Bytes, Column, Scalar, ValueType } from "weir:operator/types@0.1.0";

import { inspect } from "../runtime/inspect.js";
import { type Binary, Reader } from "./binary.js";

/** A held value. Only the codec that made it knows more. */
export type Held = boolean | number | bigint | string | object;

/** How the values of one state or one field are checked and stored. Its errors name that place. */
export interface Codec<T = unknown, H extends Held = Held> {
  readonly valueType: ValueType;
  hold(this: void, value: unknown): H;
  /** Makes a value that the operator is free to change. Only this can refuse what the host has stored. */
  give(this: void, held: H): T;
  encode(this: void, held: H): Binary;
  /** Takes a value of so many bytes. */
  decode(this: void, reader: Reader, length: number): H;
}

export interface ScalarCodec<T = unknown, H extends Held = Held> extends Codec<T, H> {
  readonly valueType: { tag: "scalar"; val: Scalar };
  /** The size of every value, for the types that have one. */
  readonly width?: number;
  /** What fills the place of an absent value in a column. */
  readonly blank: H;
  /** Gives the function that gives a row's value. */
  readColumn(column: Column): (row: number) => T;
  writeColumn(values: H[]): Omit<Column, "present">;
}

const LONGEST_SHOWN = 80;

/** The error for a value that its place cannot take. */
export function mismatch(place: string, expected: string, value: unknown): TypeError {
  const shown = inspect(value);
  const brief = shown.length > LONGEST_SHOWN ? `${shown.slice(0, LONGEST_SHOWN)}…` : shown;
  return new TypeError(`${place}: expected ${expected}, got ${brief}`);
}

/** Decodes bytes that are one whole value. */
export function decodeWhole(codec: Codec, bytes: Bytes): Held {
  const reader = new Reader(bytes);
  const held = codec.decode(reader, bytes.length);
  if (reader.position !== bytes.length) throw new RangeError("a stored value does not have the size of its type");
  return held;
}
