// Outputs, which gather rows into columns.

import { emit } from "weir:operator/output@0.1.0";
import type { OutputDescriptor } from "weir:operator/types@0.1.0";

import { call, outsideCall } from "./call.js";
import { type Buffered, outputs, placeOf } from "./registry.js";
import { Layout, TableWriter } from "./values/rows.js";
import type { Row, Schema } from "./values/types.js";

/** Rows go to the host when this many are waiting. */
const MOST_PENDING_ROWS = 8192;

/** A stream that the operator writes. */
export interface Output<R> {
  /** Emits a row, which inherits the current time and watermark. If it throws, nothing was emitted. */
  emit(row: R): void;
}

/**
 * Declares a stream that the operator writes.
 *
 * ```ts
 * const alerts = output("alerts", { account: t.text, reason: t.text.optional() });
 * ```
 */
export function output<S extends Schema>(name: string, schema: S): Output<Row<S>> {
  return new PendingRows(name, schema);
}

class PendingRows implements Output<unknown>, Buffered<OutputDescriptor> {
  readonly descriptor: OutputDescriptor;
  readonly #place: string;
  readonly #id: number;
  readonly #table: TableWriter;
  readonly #origins = new Uint32Array(MOST_PENDING_ROWS);

  constructor(name: string, schema: Schema) {
    this.#place = placeOf("output", name, outputs);
    const layout = new Layout(schema, this.#place);
    this.descriptor = { name, fields: layout.fields };
    this.#table = new TableWriter(layout, this.#place);
    this.#id = outputs.push(this) - 1;
  }

  emit(row: unknown): void {
    const origin = (call ?? outsideCall(this.#place)).row;
    const position = this.#table.add(row);
    this.#origins[position] = origin;
    if (position === MOST_PENDING_ROWS - 1) this.flush();
  }

  flush(): void {
    const { rows } = this.#table;
    if (rows > 0) emit(this.#id, this.#table.toTable(), new Uint8Array(this.#origins.buffer, 0, 4 * rows));
    this.reset();
  }

  reset(): void {
    this.#table.clear();
  }
}
