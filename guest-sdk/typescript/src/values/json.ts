// JSON that keeps large integers exact, and refuses what `JSON.stringify` would quietly change.

import { mismatch } from "./codec.js";

declare global {
  /** The engine has this part of the language, which TypeScript's libraries lack. */
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** A JSON value. An integer beyond the safe ones is a bigint. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

/** The first unsafe integer has 16 digits. */
const LONG_DIGITS = /\d{16}/;
const INTEGER = /^-?\d+$/;

export function parseJson(text: string): unknown {
  return LONG_DIGITS.test(text) ? JSON.parse(text, reviveInteger) : JSON.parse(text);
}

function reviveInteger(_key: string, value: unknown, context?: { source: string }): unknown {
  const source = typeof value === "number" && !Number.isSafeInteger(value) ? context?.source : undefined;
  return source !== undefined && INTEGER.test(source) ? BigInt(source) : value;
}

export function stringifyJson(root: unknown, place: string): string {
  const refuse = (value: unknown): never => {
    throw mismatch(place, "a value that JSON can hold", value);
  };
  const replace = (_key: string, value: unknown): unknown => {
    switch (typeof value) {
      case "bigint":
        return JSON.rawJSON(value.toString());
      case "number":
        if (!Number.isFinite(value)) return refuse(value);
        // In plain digits it would pass for an exact integer, and come back as a bigint.
        return Math.abs(value) > Number.MAX_SAFE_INTEGER ? JSON.rawJSON(value.toExponential()) : value;
      case "object":
        // A Map, a Set or a typed array would be written as an object that is not its content.
        return value !== null && Symbol.iterator in value && !Array.isArray(value) ? refuse(value) : value;
      case "function":
      case "symbol":
        return refuse(value);
      default:
        return value;
    }
  };
  const text = JSON.stringify(root, replace) as string | undefined;
  return text ?? refuse(root);
}
