// The types that an operator declares its rows and states with.

import type { ScalarCodec } from "./codec.js";
import type { Json } from "./json.js";
import * as scalars from "./scalars.js";

/** The type of a field, of a state's values or of a map's keys. Get one from {@link t}. */
export class Type<T = unknown, IsOptional extends boolean = boolean> {
  /** @internal */
  constructor(
    readonly codec: (place: string) => ScalarCodec<T>,
    readonly isOptional: IsOptional,
    readonly path?: string,
  ) {}

  /** A field that may be absent. It is then `undefined`. */
  optional(): Type<T, true> {
    return new Type(this.codec, true, this.path);
  }

  /** A field that the record knows by another name than the row does. In an input, that may be a path: `user.id`. */
  at(path: string): Type<T, IsOptional> {
    return new Type(this.codec, this.isOptional, path);
  }

  /** The whole record, as text, bytes or JSON. An output with only this field is written as it is. */
  payload(): Type<T, IsOptional> {
    return this.at("");
  }
}

/**
 * The scalar types.
 *
 * ```ts
 * const Quake = { place: t.text.at("properties.place"), magnitude: t.float.at("properties.mag").optional() };
 * type Quake = Row<typeof Quake>; // { place: string; magnitude?: number | undefined }
 * ```
 */
export const t = {
  bool: new Type(scalars.bool, false),
  /** An integer of 64 bits, as a `bigint`. */
  int: new Type(scalars.int, false),
  /** The same type to the host, as a `number`. A value beyond `Number.MAX_SAFE_INTEGER` fails its record. */
  safeInt: new Type(scalars.safeInt, false),
  float: new Type(scalars.float, false),
  /** An exact number. */
  decimal: new Type(scalars.decimal, false),
  text: new Type(scalars.text, false),
  bytes: new Type(scalars.bytes, false),
  /** Milliseconds since 1970. An output has it in RFC 3339. */
  timestamp: new Type(scalars.timestamp, false),
  /** A nested value. Nothing checks that it is a `T`. */
  json: <T = Json>() => new Type(scalars.json, false) as Type<T, false>,
} as const;

/** The fields of a row, in order. An input needs only those that the operator reads. */
export type Schema = Readonly<Record<string, Type>>;

/** The rows of a schema. */
export type Row<S extends Schema> = Flat<
  { -readonly [K in keyof S as S[K]["isOptional"] extends true ? never : K]: Scalar<S[K]> } & {
    -readonly [K in keyof S as S[K]["isOptional"] extends true ? K : never]?: Scalar<S[K]> | undefined;
  }
>;

/** What a state may hold: a scalar or a row. */
export type ValueType = Type<unknown, false> | Schema;

/** The values of a type or of a schema. */
export type Value<V extends ValueType> = V extends Type ? Scalar<V> : V extends Schema ? Row<V> : never;

type Scalar<F> = F extends Type<infer T> ? T : never;

/** Has editors show an intersection as one object. */
type Flat<T> = { [K in keyof T]: T[K] } & {};
