// What all states share: their declaration, and one call's view of their contents.
//
// The first read of a state loads it for every slot, and a slot's bytes are decoded when it is first used. Writes go to
// those contents and to the change list. Where the load has nothing to say, for a large value or collection, the
// changes are applied and a plain call reads the host.

import { load } from "weir:operator/bulk@0.1.0";
import { isEmpty } from "weir:operator/state@0.1.0";
import type { Bytes, StateDescriptor, StateKind, ValueType as ValueDescriptor } from "weir:operator/types@0.1.0";

import { call, NO_SLOT, outsideCall } from "../call.js";
import { addChange, applyChanges, Change, domainCode } from "../changes.js";
import type { TimeDomain } from "../context.js";
import { type Buffered, placeOf, states } from "../registry.js";
import { type Binary, Reader } from "../values/binary.js";
import { type Codec, decodeWhole, mismatch } from "../values/codec.js";
import { valueCodec } from "../values/rows.js";
import type { ValueType } from "../values/types.js";

/** How long an entry lives after it was last written. Each element of a list or a map expires by itself. */
export interface Ttl {
  millis: number;
  /** The default is processing time. On event time, an entry lives at least this long past the newest record. */
  clock?: TimeDomain;
  /** Whether reads refresh an entry too. */
  refreshOnRead?: boolean;
  /** Whether a read may see an expired entry that has not been reclaimed yet. */
  returnExpired?: boolean;
}

/** The options of keyed state. */
export interface StateOptions {
  /** The job file can override it. */
  ttl?: Ttl;
}

/** A handle to state. Keyed state is that of the current key. What is read from it is a copy. */
export interface State {
  /** Removes all that the state holds. */
  clear(): void;
}

/** What a load says of a slot. */
const enum Status {
  Nothing,
  Loaded,
  Unknown,
}

interface Cells {
  status: Bytes;
  ends: Uint32Array;
  reader: Reader;
  reportReads: boolean;
}

/** A collection that outgrows these is left to plain calls, which bounds the memory of a call. */
const MOST_ENTRIES = 256;
const MOST_ENTRY_BYTES = 2 << 10;

const TASK_KINDS: readonly StateKind["tag"][] = ["split-list", "union-list", "broadcast"];

export abstract class StateHandle<Content> implements State, Buffered<StateDescriptor> {
  readonly id: number;
  readonly descriptor: StateDescriptor;
  protected readonly place: string;
  protected readonly codec: Codec;
  /** What each slot holds, where that has been decoded or written. */
  protected contents: (Content | undefined)[] = [];
  readonly #isKeyed: boolean;
  #cells: Cells | undefined;

  constructor(name: string, type: ValueType, kind: (value: ValueDescriptor) => StateKind, options: StateOptions = {}) {
    this.place = placeOf("state", name, states);
    this.codec = valueCodec(type, this.place);
    checkOptions(options, ["ttl"], `the options of ${this.place}`);
    const ttl = options.ttl === undefined ? null : describeTtl(options.ttl, `the TTL of ${this.place}`);
    this.descriptor = { name, kind: kind(this.codec.valueType), ttl };
    this.#isKeyed = !TASK_KINDS.includes(this.descriptor.kind.tag);
    this.id = states.push(this) - 1;
  }

  clear(): void {
    const slot = this.slot();
    addChange(Change.Clear, this.id, slot, "");
    this.contents[slot] = this.empty();
  }

  /** Decodes one stored value, list element or map value. */
  parse(bytes: Bytes): unknown {
    return this.codec.give(decodeWhole(this.codec, bytes));
  }

  flush(): void {
    // Only values wait for the end of the call.
  }

  reset(): void {
    this.contents = [];
    this.#cells = undefined;
  }

  protected abstract empty(): Content;

  /** Takes a slot's content, which has so many bytes. */
  protected abstract decode(reader: Reader, length: number): Content;

  /** The slot that the current row may use. */
  protected slot(): number {
    const { slot, rows } = call ?? outsideCall(this.place);
    // An array with holes would be a slow one.
    if (this.contents.length === 0) this.contents = new Array<undefined>(rows).fill(undefined);
    if (!this.#isKeyed) return 0;
    if (slot === NO_SLOT) throw new Error(`${this.place} is keyed, but there is no key here`);
    return slot;
  }

  /** A slot's content, unless the host must be asked. */
  protected content(slot: number): Content | undefined {
    const known = this.contents[slot];
    if (known !== undefined) return known;
    const { status, ends, reader } = this.#cells ?? this.#load();
    if (status[slot] === Status.Unknown) return undefined;
    if (status[slot] === Status.Nothing) return (this.contents[slot] = this.empty());
    reader.position = slot && ends[slot - 1]!;
    return (this.contents[slot] = this.decode(reader, ends[slot]! - reader.position));
  }

  /** The content that a write must keep up to date, if there is one. It loads nothing. */
  protected contentToUpdate(slot: number): Content | undefined {
    return this.#cells ? this.content(slot) : this.contents[slot];
  }

  /** Lets go of a collection if its latest entry has made it too large. */
  protected bound(slot: number, entries: number, latest: Binary): void {
    if (entries <= MOST_ENTRIES && latest.length <= MOST_ENTRY_BYTES) return;
    this.contents[slot] = undefined;
    if (this.#cells) this.#cells.status[slot] = Status.Unknown;
  }

  /** Whether reads refresh the TTL, so that the host must hear of them. */
  protected reportsReads(): boolean {
    return (this.#cells ?? this.#load()).reportReads;
  }

  protected isEmptyInHost(slot: number): boolean {
    applyChanges();
    return isEmpty(this.id, slot);
  }

  /** Gives the check that an iterator makes at each step, as its slot means another key in another call. */
  protected rowGuard(): () => void {
    const [startCall, startRow] = [call, call?.row];
    return () => {
      if (call !== startCall || call?.row !== startRow) {
        throw new Error(`an iterator over ${this.place} can be used only by the handler that made it`);
      }
    };
  }

  #load(): Cells {
    applyChanges();
    const { status, ends, data, reportReads } = load(this.id);
    return (this.#cells = { status, ends: new Uint32Array(ends.buffer), reader: new Reader(data), reportReads });
  }
}

function describeTtl(ttl: Ttl, place: string): StateDescriptor["ttl"] {
  checkOptions(ttl, ["millis", "clock", "refreshOnRead", "returnExpired"], place);
  const { millis, clock = "processing", refreshOnRead = false, returnExpired = false } = ttl;
  if (!Number.isSafeInteger(millis) || millis < 1) throw mismatch(place, "a positive whole `millis`", millis);
  if (typeof refreshOnRead !== "boolean" || typeof returnExpired !== "boolean") {
    throw new TypeError(`${place}: \`refreshOnRead\` and \`returnExpired\` must be booleans`);
  }
  domainCode(clock, place);
  return { millis: BigInt(millis), clock, refreshOnRead, returnExpired };
}

/** In JavaScript, nothing else would notice a misspelt option. */
function checkOptions(options: unknown, known: readonly string[], place: string): void {
  if (typeof options !== "object" || options === null || Object.keys(options).some((key) => !known.includes(key))) {
    throw mismatch(place, `an object with no keys but ${known.join(", ")}`, options);
  }
}
