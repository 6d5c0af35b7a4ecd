// TextEncoder and TextDecoder for UTF-8, which the engine lacks and many packages expect.

import { decodeUtf8, encodeUtf8, toBinary, toBytes } from "../values/binary.js";

/** A sequence of several bytes, or as much of one as is right, or else one byte that starts none. */
const SEQUENCE = new RegExp(
  [
    "[\xc2-\xdf][\x80-\xbf]",
    "(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]?",
    "(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}",
    "[\x80-\xff]",
  ].join("|"),
  "g",
);

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array<ArrayBuffer> {
    return toBytes(encodeUtf8(text.toWellFormed()));
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;

  constructor(encoding = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(encoding)) throw new RangeError(`TextDecoder knows only UTF-8 here, and not ${encoding}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(bytes: ArrayBuffer | ArrayBufferView = new ArrayBuffer(0), { stream = false } = {}): string {
    if (stream) throw new TypeError("TextDecoder cannot decode a stream here");
    const view = ArrayBuffer.isView(bytes) ? bytes : new DataView(bytes);
    const binary = toBinary(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
    const text = tryDecode(binary) ?? this.#repair(binary);
    return !this.ignoreBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }

  #repair(binary: string): string {
    if (this.fatal) throw new TypeError("the bytes are not UTF-8");
    return binary.replace(SEQUENCE, (sequence) => tryDecode(sequence) ?? "\ufffd");
  }
}

function tryDecode(binary: string): string | undefined {
  try {
    return decodeUtf8(binary);
  } catch {
    return undefined;
  }
}
