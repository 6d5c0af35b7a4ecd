// The codec of each scalar type. Each function takes the place, a state or a field, that its errors name.

import type { Scalar } from "weir:operator/types@0.1.0";

import { type Binary, decodeUtf8, encodeFloat, encodeInt, encodeUtf8, toBinary, toBytes } from "./binary.js";
import { mismatch, type ScalarCodec } from "./codec.js";
import { readBinaries, readTexts, writeBinaries, writeFixed, writeTexts } from "./columns.js";
import { Decimal } from "./decimal.js";
import { parseJson, stringifyJson } from "./json.js";

const { isSafeInteger } = Number;
const LOWEST_INT = -(2n ** 63n);
const HIGHEST_INT = 2n ** 63n - 1n;

function same<T>(value: T): T {
  return value;
}

export function bool(place: string): ScalarCodec<boolean, boolean> {
  return {
    valueType: { tag: "scalar", val: "bool" },
    width: 1,
    blank: false,
    hold(value) {
      if (typeof value === "boolean") return value;
      throw mismatch(place, "a boolean", value);
    },
    give: same,
    encode: (held) => (held ? "\x01" : "\x00"),
    decode: (reader) => reader.byte() !== 0,
    readColumn: (column) => (row) => column.data[row] !== 0,
    writeColumn: (values) => writeFixed(Uint8Array.from(values, Number)),
  };
}

export function int(place: string): ScalarCodec<bigint, bigint> {
  // A typed array wraps what does not fit, which is a quicker test than two comparisons.
  const probe = new BigInt64Array(1);
  const hold = (value: unknown): bigint => {
    if (typeof value === "bigint") {
      probe[0] = value;
      if (probe[0] === value) return value;
      throw mismatch(place, "an integer that fits in 64 bits", value);
    }
    if (isSafeInteger(value)) return BigInt(value as number);
    throw mismatch(place, "a bigint or a safe integer", value);
  };
  return heldAsInt("int", hold, same);
}

export function safeInt(place: string): ScalarCodec<number, bigint> {
  const hold = (value: unknown): bigint => {
    if (isSafeInteger(value)) return BigInt(value as number);
    throw mismatch(place, "a number that is a safe integer", value);
  };
  return heldAsInt("int", hold, (held) => {
    const value = Number(held);
    if (isSafeInteger(value)) return value;
    throw new RangeError(`${place}: ${held} is beyond the safe integers; declare it as t.int`);
  });
}

/** The infinities stand for the two ends of time. */
export function timestamp(place: string): ScalarCodec<number, bigint> {
  const hold = (value: unknown): bigint => {
    if (isSafeInteger(value)) return BigInt(value as number);
    if (value === Infinity) return HIGHEST_INT;
    if (value === -Infinity) return LOWEST_INT;
    throw mismatch(place, "a whole number of milliseconds", value);
  };
  return heldAsInt("timestamp", hold, (held) => timeFromInt(held, place));
}

export function timeFromInt(stored: bigint, place: string): number {
  const time = Number(stored);
  if (isSafeInteger(time)) return time;
  // A window that spans all of time has its last millisecond just before the end, which rounds to the same number.
  if (Math.abs(time) === 2 ** 63) return time * Infinity;
  throw new RangeError(`${place}: ${stored} ms is beyond the safe integers`);
}

export function float(place: string): ScalarCodec<number, number> {
  return {
    valueType: { tag: "scalar", val: "float" },
    width: 8,
    blank: 0,
    hold(value) {
      if (typeof value === "number") return value;
      throw mismatch(place, "a number", value);
    },
    give: same,
    encode: encodeFloat,
    decode: (reader) => reader.float(),
    readColumn({ data }) {
      const values = new Float64Array(data.buffer);
      return (row) => values[row]!;
    },
    writeColumn: (values) => writeFixed(new Float64Array(values)),
  };
}

export function bytes(place: string): ScalarCodec<Uint8Array, Binary> {
  return {
    valueType: { tag: "scalar", val: "bytes" },
    blank: "",
    hold(value) {
      if (value instanceof Uint8Array) return toBinary(value);
      throw mismatch(place, "a Uint8Array", value);
    },
    give: toBytes,
    encode: same,
    decode: (reader, length) => reader.binary(length),
    readColumn(column) {
      const binaryAt = readBinaries(column);
      return (row) => toBytes(binaryAt(row));
    },
    writeColumn: writeBinaries,
  };
}

export function text(place: string): ScalarCodec<string, string> {
  const hold = (value: unknown): string => {
    if (typeof value === "string" && value.isWellFormed()) return value;
    throw mismatch(place, typeof value === "string" ? "a string with no lone surrogate" : "a string", value);
  };
  return { ...heldAsText("text", hold, same), readColumn: readTexts };
}

export function decimal(place: string): ScalarCodec<Decimal, string> {
  const hold = (value: unknown): string => {
    if (value instanceof Decimal) return value.toString();
    throw mismatch(place, "a Decimal", value);
  };
  return heldAsText("decimal", hold, (held) => Decimal.from(held));
}

export function json(place: string): ScalarCodec<unknown, string> {
  return heldAsText("json", (value) => stringifyJson(value, place), parseJson);
}

function heldAsInt<T>(
  scalar: Scalar,
  hold: (value: unknown) => bigint,
  give: (held: bigint) => T,
): ScalarCodec<T, bigint> {
  return {
    valueType: { tag: "scalar", val: scalar },
    width: 8,
    blank: 0n,
    hold,
    give,
    encode: encodeInt,
    decode: (reader) => reader.int(),
    readColumn({ data }) {
      const values = new BigInt64Array(data.buffer);
      return (row) => give(values[row]!);
    },
    writeColumn: (values) => writeFixed(new BigInt64Array(values)),
  };
}

function heldAsText<T>(
  scalar: Scalar,
  hold: (value: unknown) => string,
  give: (held: string) => T,
): ScalarCodec<T, string> {
  return {
    valueType: { tag: "scalar", val: scalar },
    blank: "",
    hold,
    give,
    encode: encodeUtf8,
    decode: (reader, length) => decodeUtf8(reader.binary(length)),
    readColumn(column) {
      const textAt = readTexts(column);
      return (row) => give(textAt(row));
    },
    writeColumn: writeTexts,
  };
}
