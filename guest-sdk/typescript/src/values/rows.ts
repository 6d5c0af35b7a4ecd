// Objects as rows of columns, and as stored values.

import type { Column, Field as FieldDescriptor, Table } from "weir:operator/types@0.1.0";

import { type Binary, pack, type Reader } from "./binary.js";
import { type Codec, type Held, mismatch, type ScalarCodec } from "./codec.js";
import { NO_BYTES } from "./columns.js";
import { type Schema, Type, type ValueType } from "./types.js";
import { rowBuilder, rowJoiner, rowMapper, rowSplitter, type Splitter } from "./unrolled.js";

interface Field extends FieldDescriptor {
  codec: ScalarCodec;
}

/** A schema that has been checked. Its place is the input, output or state that errors name. */
export class Layout {
  readonly keys: string[];
  readonly fields: Field[];

  constructor(schema: Schema, place: string) {
    if (!isObject(schema) || schema instanceof Type || Array.isArray(schema)) {
      throw new TypeError(`${place}: expected a schema, such as { amount: t.int }`);
    }
    this.keys = Object.keys(schema);
    this.fields = Object.entries(schema).map(([key, type]) => {
      const fieldPlace = `field \`${key}\` of ${place}`;
      if (!(type instanceof Type)) throw mismatch(fieldPlace, "a type, such as t.int or t.json()", type);
      if (key === "__proto__") throw new TypeError(`${fieldPlace}: give it another key, and its name with at()`);
      const codec = type.codec(fieldPlace);
      return { name: type.path ?? key, type: codec.valueType.val, optional: type.isOptional, codec };
    });
  }
}

/** Makes the function that gives, for a table, the function that gives each row. */
export function tableReader({ keys, fields }: Layout): (table: Table) => (row: number) => unknown {
  const build = rowBuilder(keys);
  return ({ columns }) => build(fields.map((field, position) => readColumn(field, columns[position]!)));
}

/** Rows on their way to becoming a table. */
export class TableWriter {
  rows = 0;
  readonly #fields: Field[];
  readonly #columns: (Held | undefined)[][];
  readonly #split: Splitter;
  readonly #place: string;

  constructor({ keys, fields }: Layout, place: string) {
    this.#fields = fields;
    this.#columns = fields.map(() => []);
    this.#split = rowSplitter(keys, fields.map(holder));
    this.#place = place;
  }

  /** A row that is refused does not count, so the next one overwrites what it left. Gives the row's position. */
  add(row: unknown): number {
    if (typeof row !== "object" || row === null) throw mismatch(this.#place, "an object", row);
    this.#split(row, this.#columns, this.rows);
    return this.rows++;
  }

  toTable(): Table {
    const columns = this.#fields.map((field, n) => writeColumn(field, this.#columns[n]!.slice(0, this.rows)));
    return { rows: this.rows, columns };
  }

  clear(): void {
    this.rows = 0;
    for (const column of this.#columns) column.length = 0;
  }
}

/** The codec of a scalar that stands alone, as a state's value or a map's key. */
export function scalarCodec<T>(type: Type<T>, place: string): ScalarCodec<T> {
  if (!(type instanceof Type)) throw mismatch(place, "a type, such as t.text", type);
  if (type.isOptional || type.path !== undefined) {
    throw new TypeError(`${place}: optional(), at() and payload() are only for the fields of a row`);
  }
  return type.codec(place);
}

export function valueCodec(type: ValueType, place: string): Codec {
  if (type instanceof Type) return scalarCodec(type, place);
  if (!isObject(type)) throw mismatch(place, "a type, such as t.int or t.json(), or a schema", type);
  const { keys, fields } = new Layout(type, place);
  const holdFields = rowMapper(keys, fields.map(holder));
  return {
    valueType: { tag: "row", val: fields },
    hold(row) {
      if (isObject(row)) return holdFields(row);
      throw mismatch(place, "an object", row);
    },
    give: rowMapper(keys, fields.map(giver)),
    encode: rowJoiner(keys, fields.map(encoder)),
    decode: rowBuilder(keys)(fields.map(decoder)),
  };
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

function holder({ optional, type, codec: { hold } }: Field): (value: unknown) => Held | undefined {
  if (!optional) return hold;
  // Null is a JSON value, and otherwise a common way to say that there is none.
  return (value) => (value === undefined || (value === null && type !== "json") ? undefined : hold(value));
}

function giver({ optional, codec: { give } }: Field): (held: Held) => unknown {
  return optional ? (held: Held | undefined) => (held === undefined ? undefined : give(held)) : give;
}

function encoder({ optional, codec: { width, encode } }: Field): (held: Held) => Binary {
  const required = width ? encode : (held: Held) => pack(encode(held));
  return optional ? (held: Held | undefined) => (held === undefined ? "\x00" : "\x01" + required(held)) : required;
}

function decoder({ optional, codec: { width, decode } }: Field): (reader: Reader) => Held | undefined {
  const required = (reader: Reader) => decode(reader, width ?? reader.length());
  return optional ? (reader) => (reader.byte() ? required(reader) : undefined) : required;
}

function readColumn({ codec }: Field, column: Column): (row: number) => unknown {
  const { present } = column;
  const valueAt = codec.readColumn(column);
  return present.length === 0 ? valueAt : (row) => (present[row] ? valueAt(row) : undefined);
}

function writeColumn({ optional, codec }: Field, values: (Held | undefined)[]): Column {
  if (!optional || !values.includes(undefined)) return { present: NO_BYTES, ...codec.writeColumn(values as Held[]) };
  const present = Uint8Array.from(values, (held) => (held === undefined ? 0 : 1));
  return { present, ...codec.writeColumn(values.map((held) => held ?? codec.blank)) };
}
