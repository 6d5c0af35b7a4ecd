// Any value as text for a person, in the manner of Node's console.

const MOST_DEPTH = 4;
const MOST_ITEMS = 100;
const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;

/** `parents` are the objects that the value was found in. */
export function inspect(value: unknown, parents: readonly object[] = []): string {
  switch (typeof value) {
    case "string":
      return JSON.stringify(value);
    case "bigint":
      return `${value}n`;
    case "function":
      return `[Function ${value.name || "(anonymous)"}]`;
    case "object":
      return value === null ? "null" : inspectObject(value, parents);
    default:
      return Object.is(value, -0) ? "-0" : String(value);
  }
}

/** What a handler threw, with its stack if it has one. */
export function describeThrown(thrown: unknown): string {
  return thrown instanceof Error ? inspect(thrown) : `uncaught ${inspect(thrown)}`;
}

function inspectObject(value: object, parents: readonly object[]): string {
  if (parents.includes(value)) return "[Circular]";
  if (parents.length > MOST_DEPTH) return "…";
  const inner = (item: unknown) => inspect(item, [...parents, value]);

  if (value instanceof Error) {
    const cause = "cause" in value ? `caused by ${inner(value.cause)}` : "";
    return `${String(value)}\n${value.stack ?? ""}${cause}`.trimEnd();
  }
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
  if (Array.isArray(value)) return list("[", value, inner, "]");

  const className = (value.constructor as { name?: string } | undefined)?.name ?? "Object";
  if (value instanceof Map) return list("Map {", value, ([key, item]) => `${inner(key)} => ${inner(item)}`, "}");
  if (value instanceof Set || (ArrayBuffer.isView(value) && Symbol.iterator in value)) {
    return list(`${className} [`, value as Iterable<unknown>, inner, "]");
  }
  // A class that spells itself, such as Decimal or RegExp, knows best.
  const { toString } = value as { toString?: unknown };
  if (typeof toString === "function" && toString !== Object.prototype.toString) return String(toString.call(value));

  const property = ([key, item]: [string, unknown]) => `${IDENTIFIER.test(key) ? key : inner(key)}: ${inner(item)}`;
  return list(className === "Object" ? "{" : `${className} {`, Object.entries(value), property, "}");
}

function list<T>(open: string, items: Iterable<T>, spell: (item: T) => string, close: string): string {
  const shown = [];
  for (const item of items) {
    if (shown.push(shown.length < MOST_ITEMS ? spell(item) : "…") > MOST_ITEMS) break;
  }
  return shown.length === 0 ? open + close : `${open} ${shown.join(", ")} ${close}`;
}
