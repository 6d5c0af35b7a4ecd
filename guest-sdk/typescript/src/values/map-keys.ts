// The keys of maps, as bytes that sort as the keys do.

import { type Binary, fromCharCode, Reader, toBytes } from "./binary.js";
import type { Held, ScalarCodec } from "./codec.js";

export interface KeyCodec<K> {
  encode(key: unknown): Binary;
  decode(binary: Binary): K;
}

/** It throws if a map cannot have keys of this type. */
export function keyCodec<K>({ valueType, hold, give, encode, decode }: ScalarCodec<K>, place: string): KeyCodec<K> {
  const decodeHeld = (binary: Binary): Held => decode(new Reader(toBytes(binary)), binary.length);
  switch (valueType.val) {
    case "int":
    case "timestamp":
      return {
        encode: (key) => reversed(encode(hold(key)), 0x80, 0),
        decode: (binary) => give(decodeHeld(reversed(binary, 0, 0x80))),
      };
    case "bool":
    case "text":
    case "bytes":
      return { encode: (key) => encode(hold(key)), decode: (binary) => give(decodeHeld(binary)) };
    default:
      throw new TypeError(`${place} must be bool, int, safeInt, text, bytes or timestamp`);
  }
}

/** Reverses eight bytes, and flips some bits of the new first and last ones. */
function reversed(word: Binary, firstMask: number, lastMask: number): Binary {
  const middle = word[6]! + word[5]! + word[4]! + word[3]! + word[2]! + word[1]!;
  return fromCharCode(word.charCodeAt(7) ^ firstMask) + middle + fromCharCode(word.charCodeAt(0) ^ lastMask);
}
