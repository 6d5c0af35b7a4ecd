// What an operator has beyond the language. These are interfaces and `var`s so that they merge with other declarations.
/* eslint-disable no-var */

interface Console {
  debug(...values: unknown[]): void;
  log(...values: unknown[]): void;
  info(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
  dir(value: unknown): void;
  trace(...values: unknown[]): void;
  assert(condition: unknown, ...values: unknown[]): void;
}

interface Crypto {
  getRandomValues<T extends ArrayBufferView>(array: T): T;
  randomUUID(): string;
}

interface Performance {
  now(): number;
}

interface TextEncoder {
  encode(text?: string): Uint8Array<ArrayBuffer>;
}

interface TextDecoder {
  decode(bytes?: ArrayBuffer | ArrayBufferView): string;
}

declare var console: Console;
declare var crypto: Crypto;
declare var performance: Performance;
declare var TextEncoder: new () => TextEncoder;
declare var TextDecoder: new (encoding?: string, options?: { fatal?: boolean; ignoreBOM?: boolean }) => TextDecoder;

declare function atob(base64: string): string;
declare function btoa(binary: string): string;
