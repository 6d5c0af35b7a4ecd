// The console, which writes to the job's log.

import { type Level, write } from "weir:operator/log@0.1.0";

import { inspect } from "./inspect.js";
import { isBuilding } from "./phase.js";

/** What the operator's modules logged as they loaded, when there was no job yet. */
const earlyLines: [Level, string][] = [];

export function writeEarlyLines(): void {
  for (const [level, line] of earlyLines.splice(0)) write(level, line);
}

export const console: Console = {
  debug: logger("debug"),
  log: logger("info"),
  info: logger("info"),
  warn: logger("warn"),
  error: logger("error"),
  dir(value) {
    log("info", inspect(value));
  },
  trace(...values) {
    log("info", `Trace: ${format(values)}\n${new Error().stack ?? ""}`.trimEnd());
  },
  assert(condition, ...values) {
    if (!condition) log("error", values.length > 0 ? `Assertion failed: ${format(values)}` : "Assertion failed");
  },
};

function logger(level: Level): (...values: unknown[]) => void {
  return (...values) => {
    log(level, format(values));
  };
}

function log(level: Level, message: string): void {
  if (isBuilding) earlyLines.push([level, message.toWellFormed()]);
  else write(level, message.toWellFormed());
}

/** Joins values with spaces, once those for the first one's `%s` and the like are in their places. */
function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(show).join(" ");
  const filled = first.replace(/%[sdifoOj%]/g, (specifier) => {
    if (specifier === "%%") return "%";
    return rest.length === 0 ? specifier : show(rest.shift());
  });
  return [filled, ...rest.map(show)].join(" ");
}

function show(value: unknown): string {
  return typeof value === "string" ? value : inspect(value);
}
