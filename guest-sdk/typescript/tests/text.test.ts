// The SDK's TextEncoder and TextDecoder against Node's.

import assert from "node:assert/strict";
import { test } from "node:test";

import * as ours from "../src/runtime/text.js";

/** The bytes at which UTF-8's rules change, and those of a byte order mark. */
const EDGES = [0x25, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbb, 0xbf, 0xc1, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf1, 0xf4, 0xf5];

function sequences(length: number): number[][] {
  return length === 0 ? [[]] : sequences(length - 1).flatMap((start) => EDGES.map((byte) => [...start, byte]));
}

test("bad UTF-8 is repaired as the standard says", () => {
  const [decoder, reference] = [new ours.TextDecoder(), new TextDecoder()];
  for (const sequence of sequences(4)) {
    const bytes = Uint8Array.from(sequence);
    assert.equal(decoder.decode(bytes), reference.decode(bytes), sequence.join());
  }
});

test("a fatal decoder refuses bad UTF-8", () => {
  assert.throws(() => new ours.TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff)), TypeError);
});

test("a lone surrogate is encoded as the replacement character", () => {
  const text = "a%41é€😀\ud800";
  assert.deepEqual(new ours.TextEncoder().encode(text), new TextEncoder().encode(text));
});
