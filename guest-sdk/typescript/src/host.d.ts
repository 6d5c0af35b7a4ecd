// The interfaces of build/world.wit that the SDK uses, as componentize-qjs binds them. wit/operator.wit says what
// each means.

declare module "weir:operator/types@0.1.0" {
  export type Bytes = Uint8Array<ArrayBuffer>;
  export type Scalar = "bool" | "int" | "float" | "decimal" | "text" | "bytes" | "timestamp" | "json";
  export type TimeDomain = "event" | "processing";
  export type ValueType = { tag: "scalar"; val: Scalar } | { tag: "row"; val: Field[] };
  export type StateKind =
    | { tag: "value" | "list" | "reducing" | "aggregating" | "split-list" | "union-list"; val: ValueType }
    | { tag: "map" | "broadcast"; val: { key: Scalar; value: ValueType } };

  export interface Field {
    name: string;
    type: Scalar;
    optional: boolean;
  }

  export interface Column {
    present: Bytes;
    ends: Bytes;
    data: Bytes;
  }

  export interface Table {
    rows: number;
    columns: Column[];
  }

  export interface StateDescriptor {
    name: string;
    kind: StateKind;
    ttl: { millis: bigint; clock: TimeDomain; refreshOnRead: boolean; returnExpired: boolean } | null;
  }

  export interface OutputDescriptor {
    name: string;
    fields: Field[];
  }

  export interface InputDescriptor extends OutputDescriptor {
    broadcast: boolean;
  }

  export interface Descriptor {
    inputs: InputDescriptor[];
    outputs: OutputDescriptor[];
    states: StateDescriptor[];
    windowed: boolean;
  }

  export interface Failure {
    row: number | null;
    message: string;
  }
}

declare module "weir:operator/call@0.1.0" {
  import type { Bytes, Column } from "weir:operator/types@0.1.0";

  export function keys(): Column;
  export function times(): Bytes;
  export function watermarks(): Bytes;
  export function windows(): Bytes;
  export function now(): bigint;
  export function task(): [number, number];
  export function config(name: string): string | null;
}

declare module "weir:operator/state@0.1.0" {
  import type { Bytes } from "weir:operator/types@0.1.0";

  export function valueGet(state: number, slot: number): Bytes | null;
  export function listRead(state: number, slot: number, cursor: bigint): { elements: Bytes; next: bigint | null };
  export function mapGet(state: number, slot: number, key: Bytes): Bytes | null;
  export function mapRead(state: number, slot: number, after: Bytes | null): Bytes;
  export function isEmpty(state: number, slot: number): boolean;
  export function visitKeys(state: number): void;
}

declare module "weir:operator/bulk@0.1.0" {
  import type { Bytes } from "weir:operator/types@0.1.0";

  export function load(state: number): { status: Bytes; ends: Bytes; data: Bytes; reportReads: boolean };
  export function apply(changes: Bytes): void;
}

declare module "weir:operator/output@0.1.0" {
  import type { Bytes, Table } from "weir:operator/types@0.1.0";

  export function emit(output: number, rows: Table, origins: Bytes): void;
}

declare module "weir:operator/log@0.1.0" {
  export type Level = "debug" | "info" | "warn" | "error";

  export function write(level: Level, message: string): void;
}

declare module "wasi:random/random@0.2.0" {
  export function getRandomBytes(length: bigint): Uint8Array<ArrayBuffer>;
}
