// Stack traces in terms of the operator's own files.

/**
 * Where the operator's bundle came from. `lines` has each line's stretches, as the inside of a JSON array, and `;`
 * between lines. As one string it takes little of the snapshot.
 */
declare const SOURCE_PLACES: { files: string[]; lines: string };

type Stretch = [startColumn: number, file: number, line: number];

interface CallSite {
  getFileName(): string | null;
  getFunctionName(): string | null;
  getLineNumber(): number;
  getColumnNumber(): number;
}

let lines: string[] | undefined;

/** Makes an error's `stack`, with a line for each frame that is the operator's. The SDK is another module. */
export function prepareStackTrace(_error: unknown, sites: readonly CallSite[]): string {
  return sites.map((site) => (site.getFileName()?.endsWith("operator.js") ? describeFrame(site) : "")).join("");
}

/** Code that the bundler has added has no place, and gets no line. */
function describeFrame(site: CallSite): string {
  lines ??= SOURCE_PLACES.lines.split(";");
  const stretches = JSON.parse(`[${lines[site.getLineNumber() - 1] ?? ""}]`) as Stretch[];
  const stretch = stretches.findLast(([startColumn]) => startColumn < site.getColumnNumber()) ?? stretches[0];
  if (stretch === undefined) return "";
  const place = `${SOURCE_PLACES.files[stretch[1]]!}:${stretch[2]}`;
  const name = site.getFunctionName();
  return name ? `    at ${name} (${place})\n` : `    at ${place}\n`;
}
