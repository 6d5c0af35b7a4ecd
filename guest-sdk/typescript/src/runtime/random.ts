// Random numbers from the host. The engine's own are seeded once, so every instance would repeat the snapshot's.

import { getRandomBytes } from "wasi:random/random@0.2.0";

import { isBuilding } from "./phase.js";

const POOL_BYTES = 4096n;
/** The limit of the Web Crypto API. */
const MOST_BYTES = 65536;

const engineRandom = Math.random;
let pool = new Uint32Array();
let used = 0;

export function random(): number {
  if (isBuilding) return engineRandom();
  if (used === pool.length) [pool, used] = [new Uint32Array(getRandomBytes(POOL_BYTES).buffer), 0];
  return ((pool[used++]! >>> 11) * 2 ** 32 + pool[used++]!) / 2 ** 53;
}

export const crypto: Crypto = {
  getRandomValues(array) {
    if (isBuilding) throw new Error("`crypto` can be used only in a handler, as the top level runs at build time");
    if (array.byteLength > MOST_BYTES) throw new RangeError(`getRandomValues fills at most ${MOST_BYTES} bytes`);
    new Uint8Array(array.buffer, array.byteOffset).set(getRandomBytes(BigInt(array.byteLength)));
    return array;
  },

  randomUUID() {
    const bytes = crypto.getRandomValues(new Uint8Array(16));
    // The version, 4, and the variant.
    bytes[6] = (bytes[6]! & 0x0f) | 0x40;
    bytes[8] = (bytes[8]! & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};
