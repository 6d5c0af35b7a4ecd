// What a handler can see and do, beyond its states and outputs.

import * as host from "weir:operator/call@0.1.0";
import { visitKeys } from "weir:operator/state@0.1.0";

import { type Call, call, NO_SLOT, outsideCall } from "./call.js";
import { addChange, Change, domainCode } from "./changes.js";
import { hooks } from "./registry.js";
import { type State, StateHandle } from "./state/state.js";
import { mismatch } from "./values/codec.js";
import { timeFromInt, timestamp } from "./values/scalars.js";

/** Which clock a timer or a TTL follows: the watermark, or the wall clock. */
export type TimeDomain = "event" | "processing";

/** A timer that is due. */
export interface Timer {
  /** The time that it was set for. */
  readonly time: number;
  readonly domain: TimeDomain;
}

/** The span of a window. A count window spans all of time, from `-Infinity` to `Infinity`. */
export interface Window {
  /** The first millisecond. */
  readonly start: number;
  /** The first millisecond after it. */
  readonly end: number;
}

const timerTime = timestamp("the time of a timer");

/** The current record, timer or window. Times are milliseconds since 1970, and `Infinity` is the end of the input. */
export class Context {
  /** The key. One of several fields is a JSON array of their texts. It is empty where there is no key. */
  get key(): string {
    return currentCall().key();
  }

  /** The record's event time, the timer's time or the window's last millisecond. It throws where there is none. */
  get time(): number {
    const time = timeFromInt(currentCall().time(), "the time");
    if (time === -Infinity)
      throw new Error("there is no event time here; name the input's `time` field in the job file");
    return time;
  }

  /** The watermark, which starts at `-Infinity`. A record whose time is at or before it is late. */
  get watermark(): number {
    return timeFromInt(currentCall().watermark(), "the watermark");
  }

  /** The window that the record is being added to. It throws in an operator that has no `onWindow`. */
  get window(): Window {
    const [start, end] = currentCall().window();
    if (start === undefined || end === undefined) throw new Error("there is no window here");
    return { start: timeFromInt(start, "the window's start"), end: timeFromInt(end, "the window's end") };
  }

  /** The processing time. It stands still during a batch. */
  get now(): number {
    return Number(host.now());
  }

  /** This task's number, from 0. */
  get task(): number {
    return host.task()[0];
  }

  /** How many tasks run the operator. */
  get parallelism(): number {
    return host.task()[1];
  }

  /** A value from the operator's `config` table in the job file, as text, if it is set. */
  config(name: string): string | undefined {
    if (typeof name !== "string") throw mismatch("the name of a config value", "a string", name);
    return host.config(name) ?? undefined;
  }

  /** Asks for `onTimer` for this key once the domain's clock reaches `time`. Setting a timer twice sets it once. */
  registerTimer(domain: TimeDomain, time: number): void {
    changeTimer(Change.RegisterTimer, domain, time);
  }

  /** Removes a timer of this key, if it is there. */
  deleteTimer(domain: TimeDomain, time: number): void {
    changeTimer(Change.DeleteTimer, domain, time);
  }

  /**
   * While handling a broadcast record, has the input's `onKey` called for every key that holds a state. The visit
   * comes before the next record.
   */
  visitKeys(keyedState: State): void {
    if (!(keyedState instanceof StateHandle)) throw mismatch("visitKeys", "a state", keyedState);
    visitKeys(keyedState.id);
  }
}

function currentCall(): Call {
  return call ?? outsideCall("the context");
}

function changeTimer(change: Change, domain: TimeDomain, time: number): void {
  const { slot } = currentCall();
  if (hooks.onTimer === undefined) throw new Error("a timer was set, but the operator has no `onTimer`");
  if (slot === NO_SLOT) throw new Error("a timer belongs to a key, but there is no key here");
  addChange(change, domainCode(domain, "the domain of a timer"), slot, timerTime.encode(timerTime.hold(time)));
}
