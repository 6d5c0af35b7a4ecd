// Bytes as strings. The engine has no JIT, so a loop over bytes is slow, while joining, slicing, comparing and
// converting strings are each one native call.

import type { Bytes } from "weir:operator/types@0.1.0";

/** A string with one character, from 0 to 255, for each byte. Such strings sort as their bytes do. */
export type Binary = string;

export const { fromCharCode } = String;

const NOT_ASCII = /[\u0080-\uffff]/;

export function toBinary(bytes: Uint8Array): Binary {
  return atob(bytes.toBase64());
}

export function toBytes(binary: Binary): Bytes {
  return Uint8Array.fromBase64(btoa(binary));
}

export function isAscii(text: string): boolean {
  return !NOT_ASCII.test(text);
}

/* eslint-disable @typescript-eslint/no-deprecated -- the engine has no other native way to and from UTF-8 */

/** It throws on a lone surrogate. */
export function encodeUtf8(text: string): Binary {
  return unescape(encodeURIComponent(text));
}

/** It throws on bytes that are not UTF-8. */
export function decodeUtf8(binary: Binary): string {
  return decodeURIComponent(escape(binary));
}

/* eslint-enable @typescript-eslint/no-deprecated */

const word = new Uint8Array(8);
const wordAsInt = new BigInt64Array(word.buffer);
const wordAsFloat = new Float64Array(word.buffer);

function wordBinary(): Binary {
  return fromCharCode(word[0]!, word[1]!, word[2]!, word[3]!, word[4]!, word[5]!, word[6]!, word[7]!);
}

export function encodeInt(value: bigint): Binary {
  wordAsInt[0] = value;
  return wordBinary();
}

export function encodeFloat(value: number): Binary {
  wordAsFloat[0] = value;
  return wordBinary();
}

/** A length in LEB128, and then the bytes. */
export function pack(binary: Binary): Binary {
  let rest = binary.length;
  let prefix = "";
  for (; rest >= 0x80; rest >>>= 7) prefix += fromCharCode((rest & 0x7f) | 0x80);
  return prefix + fromCharCode(rest) + binary;
}

/** A cursor over bytes from the host. */
export class Reader {
  position = 0;
  readonly view: DataView;
  readonly #bytes: Bytes;
  #binary: Binary | undefined;

  constructor(bytes: Bytes) {
    this.#bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }

  byte(): number {
    return this.#bytes[this.position++]!;
  }

  int(): bigint {
    return this.view.getBigInt64((this.position += 8) - 8, true);
  }

  float(): number {
    return this.view.getFloat64((this.position += 8) - 8, true);
  }

  binary(length: number): Binary {
    return (this.#binary ??= toBinary(this.#bytes)).slice(this.position, (this.position += length));
  }

  /** Takes the length of a packed byte string, and stops before its bytes. */
  length(): number {
    let length = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.#bytes[this.position++]!;
      length |= (byte & 0x7f) << shift;
      if (!(byte & 0x80)) return length;
    }
  }
}
