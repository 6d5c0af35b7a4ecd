// Whole columns, converted in a few native calls.

import type { Bytes, Column } from "weir:operator/types@0.1.0";

import { type Binary, decodeUtf8, encodeUtf8, isAscii, toBinary, toBytes } from "./binary.js";

type Buffers = Omit<Column, "present">;

export const NO_BYTES: Bytes = new Uint8Array();

export function readBinaries({ ends, data }: Column): (row: number) => Binary {
  return slicer(toBinary(data), ends);
}

export function readTexts({ ends, data }: Column): (row: number) => string {
  const binary = toBinary(data);
  const binaryAt = slicer(binary, ends);
  return isAscii(binary) ? binaryAt : (row) => decodeUtf8(binaryAt(row));
}

export function writeFixed(values: { buffer: ArrayBuffer }): Buffers {
  return { ends: NO_BYTES, data: new Uint8Array(values.buffer) };
}

export function writeBinaries(values: Binary[], joined = values.join("")): Buffers {
  const ends = new Uint32Array(values.length);
  for (let row = 0, end = 0, rows = values.length; row < rows; row++) ends[row] = end += values[row]!.length;
  return { ends: new Uint8Array(ends.buffer), data: toBytes(joined) };
}

export function writeTexts(values: string[]): Buffers {
  const joined = values.join("");
  return isAscii(joined) ? writeBinaries(values, joined) : writeBinaries(values.map(encodeUtf8));
}

function slicer(binary: Binary, endBytes: Bytes): (row: number) => Binary {
  const ends = new Uint32Array(endBytes.buffer);
  return (row) => binary.slice(row && ends[row - 1], ends[row]);
}
