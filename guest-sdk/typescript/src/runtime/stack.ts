// Stack traces in terms of the operator's own files.

/** For each line of the operator's bundle, its stretches: the column where each starts, and its `file:line`. */
declare const SOURCE_PLACES: readonly (readonly (readonly [column: number, place: string])[])[];

/** A frame in the operator's bundle. Those of the SDK, which is another module, and native ones do not match. */
const FRAME = /^ +at (.*) \(.*\boperator\.js:(\d+):(\d+)\)$/gm;

/** A line for each frame of a stack that is the operator's. */
export function operatorFrames(stack: string): string[] {
  return [...stack.matchAll(FRAME)].flatMap(([, name, line, column]) => {
    const stretches = SOURCE_PLACES[Number(line) - 1] ?? [];
    const stretch = stretches.findLast(([start]) => start < Number(column)) ?? stretches[0];
    return stretch ? [name === "<anonymous>" ? `    at ${stretch[1]}` : `    at ${name!} (${stretch[1]})`] : [];
  });
}
