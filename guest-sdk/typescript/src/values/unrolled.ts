// Functions that do something for each field of a row, compiled for one list of keys. With no JIT, a loop over the
// fields and computed keys would cost more than the work itself. They are compiled while the component is built.

type Step = (argument: never) => unknown;
type AnyRow = Record<string, unknown>;

/** Given a step for each key, makes `(from) => ({ a: step0(from), … })`. */
export function rowBuilder(keys: readonly string[]): (steps: readonly Step[]) => (from: unknown) => AnyRow {
  return compile(keys, `(from) => ({ ${each(keys, (key, n) => `${key}: step${n}(from)`).join()} })`);
}

/** `(row) => ({ a: step0(row.a), … })` */
export function rowMapper(keys: readonly string[], steps: readonly Step[]): (row: unknown) => AnyRow {
  return compile<(row: unknown) => AnyRow>(
    keys,
    `(row) => ({ ${each(keys, (key, n) => `${key}: step${n}(row[${key}])`).join()} })`,
  )(steps);
}

/** `(row) => step0(row.a) + …` */
export function rowJoiner(keys: readonly string[], steps: readonly Step[]): (row: unknown) => string {
  const terms = each(keys, (key, n) => `step${n}(row[${key}])`);
  return compile<(row: unknown) => string>(keys, `(row) => ${terms.join("+") || '""'}`)(steps);
}

/** `(row, columns, at) => { columns[0][at] = step0(row.a); … }` */
export function rowSplitter(keys: readonly string[], steps: readonly Step[]): Splitter {
  const statements = each(keys, (key, n) => `columns[${n}][at] = step${n}(row[${key}]);`);
  return compile<Splitter>(keys, `(row, columns, at) => { ${statements.join("")} }`)(steps);
}

export type Splitter = (row: unknown, columns: unknown[][], at: number) => void;

/** Spells something for each key, which it is given as a literal. */
function each(keys: readonly string[], spell: (key: string, position: number) => string): string[] {
  return keys.map((key, position) => spell(JSON.stringify(key), position));
}

// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- the caller knows what its source means
function compile<F>(keys: readonly string[], source: string): (steps: readonly Step[]) => F {
  const names = each(keys, (_, n) => `step${n}`);
  // eslint-disable-next-line @typescript-eslint/no-implied-eval -- keys reach the source only as JSON strings
  const make = new Function(...names, `return ${source}`) as (...steps: Step[]) => F;
  return (steps) => make(...steps);
}
