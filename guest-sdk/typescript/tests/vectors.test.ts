// The codecs against the examples in wit/vectors.json.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import type { Bytes, Scalar } from "weir:operator/types@0.1.0";

import { type Binary, pack, Reader, toBytes } from "../src/values/binary.js";
import { decodeWhole } from "../src/values/codec.js";
import { Decimal } from "../src/values/decimal.js";
import { keyCodec } from "../src/values/map-keys.js";
import { Layout, tableReader, TableWriter, valueCodec } from "../src/values/rows.js";
import { t, type Type } from "../src/values/types.js";

interface Example {
  type: Scalar;
  json: unknown;
  bytes: string;
}

interface Vectors {
  scalars: Example[];
  "map-keys": Example[];
  table: {
    fields: { name: string; type: Scalar; optional: boolean }[];
    rows: Record<string, unknown>[];
    columns: Record<"present" | "ends" | "data", string>[];
    "stored-rows": string[];
  };
}

// Long integers are quoted first, or parsing would round them.
const text = readFileSync("../../wit/vectors.json", "utf8").replace(/(?<="json": )\d{16,}/g, '"$&"');
const vectors = JSON.parse(text) as Vectors;

const { table } = vectors;
const schema = Object.fromEntries(
  table.fields.map(({ name, type, optional }) => [name, optional ? typeOf(type).optional() : typeOf(type)]),
);
const rows = table.rows.map((row) =>
  Object.fromEntries(table.fields.map(({ name, type }) => [name, valueOf(type, row[name])])),
);
const columns = table.columns.map(({ present, ends, data }) => ({
  present: bytesOf(present),
  ends: bytesOf(ends),
  data: bytesOf(data),
}));

function typeOf(scalar: Scalar): Type {
  return scalar === "json" ? t.json() : t[scalar];
}

function valueOf(scalar: Scalar, json: unknown): unknown {
  if (json === null) return undefined;
  const spelt = typeof json === "string" ? json : JSON.stringify(json);
  if (scalar === "int") return BigInt(spelt);
  if (scalar === "decimal") return Decimal.from(spelt);
  if (scalar === "bytes") return Uint8Array.fromBase64(spelt);
  return scalar === "timestamp" ? Date.parse(spelt) : json;
}

function binaryOf(hex: string): Binary {
  return Buffer.from(hex, "hex").toString("latin1");
}

function bytesOf(hex: string): Bytes {
  return toBytes(binaryOf(hex));
}

/** Deep equality cannot see inside a Decimal. */
function comparable(value: unknown): unknown {
  return value instanceof Decimal ? `Decimal ${value.toString()}` : value;
}

test("scalars have the bytes of the vectors, alone and in a column", () => {
  for (const { type, json, bytes } of vectors.scalars) {
    const [codec, value] = [typeOf(type).codec("here"), valueOf(type, json)];
    assert.equal(codec.encode(codec.hold(value)), binaryOf(bytes));
    assert.deepEqual(comparable(codec.give(decodeWhole(codec, bytesOf(bytes)))), comparable(value));

    const column = { present: bytesOf(""), ...codec.writeColumn([codec.blank, codec.hold(value)]) };
    assert.deepEqual(column.data.slice(codec.width), bytesOf(bytes));
    assert.deepEqual(comparable(codec.readColumn(column)(1)), comparable(value));
  }
});

test("map keys have the bytes of the vectors", () => {
  for (const { type, json, bytes } of vectors["map-keys"]) {
    const codec = keyCodec(typeOf(type).codec("here"), "here");
    assert.equal(codec.encode(valueOf(type, json)), binaryOf(bytes));
    assert.deepEqual(codec.decode(binaryOf(bytes)), valueOf(type, json));
  }
});

test("rows become the columns of the vectors, and back", () => {
  const layout = new Layout(schema, "here");
  const writer = new TableWriter(layout, "here");
  for (const row of rows) writer.add(row);
  assert.deepEqual(writer.toTable(), { rows: rows.length, columns });
  assert.deepEqual([...rows.keys()].map(tableReader(layout)({ rows: rows.length, columns })), rows);
});

test("a refused row leaves nothing in the columns", () => {
  const writer = new TableWriter(new Layout(schema, "here"), "here");
  for (const row of rows) {
    writer.add(row);
    assert.throws(() => writer.add({ count: 7n, name: "spoilt", ratio: "1" }), /field `ratio` of here/);
  }
  assert.deepEqual(writer.toTable(), { rows: rows.length, columns });
});

test("stored rows have the bytes of the vectors", () => {
  const codec = valueCodec(schema, "here");
  for (const [position, hex] of table["stored-rows"].entries()) {
    assert.equal(codec.encode(codec.hold(rows[position])), binaryOf(hex));
    assert.deepEqual(codec.give(decodeWhole(codec, bytesOf(hex))), rows[position]);
    assert.throws(() => decodeWhole(codec, bytesOf(`${hex}00`)), /size of its type/);
  }
});

test("lengths take as many bytes as LEB128 needs", () => {
  for (const [length, prefix] of Object.entries({ 0: "00", 127: "7f", 128: "8001", 16384: "808001" })) {
    const content = "x".repeat(Number(length));
    assert.equal(pack(content), binaryOf(prefix) + content);
    const reader = new Reader(toBytes(pack(content)));
    assert.equal(reader.binary(reader.length()), content);
  }
});
