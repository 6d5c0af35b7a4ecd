// The two modules of a component: the operator with all that it imports, and the SDK. They are kept apart so that a
// stack trace tells their frames apart, and no name of the operator's is changed to make way for one of the SDK's.

import { readFile } from "node:fs/promises";
import { SourceMap } from "node:module";
import { dirname, join, relative, resolve } from "node:path";

import { ProjectError, requireTool, SDK_FOLDER } from "./toolchain.js";

/** @typedef {{ files: string[], lines: string }} Places What src/runtime/stack.ts knows as SOURCE_PLACES. */

const esbuild = requireTool("esbuild");

/**
 * @param {string} entry
 * @param {string} outfile
 * @returns {Promise<Places>}
 */
export async function bundleOperator(entry, outfile) {
  await bundle({
    entryPoints: [entry],
    outfile,
    // The engine has no Node modules, so a package's build for browsers is the one that is likely to work.
    platform: "browser",
    // The SDK can refuse promises only if async functions go through the global `Promise`.
    supported: { "async-await": false, "async-generator": false, "for-await": false },
    plugins: [SDK_IMPORT],
    sourcemap: "external",
    sourcesContent: false,
  });
  return findPlaces(outfile);
}

/**
 * @param {Places} places
 * @param {string} outfile
 */
export async function bundleSdk(places, outfile) {
  await bundle({
    entryPoints: [join(SDK_FOLDER, "src/runtime/main.ts")],
    outfile,
    external: ["weir:*", "wasi:*"],
    define: { SOURCE_PLACES: JSON.stringify(places) },
    // No tsconfig.json of the project's may change the SDK.
    tsconfigRaw: {},
  });
}

/** @type {import("esbuild").Plugin} */
const SDK_IMPORT = {
  name: "weir",
  setup(build) {
    build.onResolve({ filter: /^weir$/ }, () => ({ path: "./weir.js", external: true }));
  },
};

/** @param {import("esbuild").BuildOptions} options */
async function bundle(options) {
  try {
    await esbuild.build({ bundle: true, format: "esm", target: "es2024", logLevel: "silent", ...options });
  } catch (error) {
    const { errors } = /** @type {Partial<import("esbuild").BuildFailure>} */ (error);
    if (!errors) throw error;
    // The notes and the target are about options that only this file could set.
    const messages = errors.map(({ text, location }) => ({
      text: text.replace(/the configured target environment.*/, "an operator"),
      location,
    }));
    throw new ProjectError((await esbuild.formatMessages(messages, { kind: "error" })).join(""));
  }
}

/**
 * Boils a source map down to files and lines, so that the operator need not decode one when it fails.
 *
 * @param {string} bundlePath
 */
async function findPlaces(bundlePath) {
  /** @type {unknown} */
  const payload = JSON.parse(await readFile(`${bundlePath}.map`, "utf8"));
  const map = new SourceMap(/** @type {import("node:module").SourceMapPayload} */ (payload));
  const { sources } = map.payload;
  const positions = new Map(sources.map((source, position) => [source, position]));

  const lines = (await readFile(bundlePath, "utf8")).split("\n").map((text, line) => {
    const stretches = [];
    for (let column = 0, lastPlace = ""; column < text.length; column++) {
      const entry = map.findEntry(line, column);
      if (!("generatedLine" in entry) || entry.generatedLine !== line) continue;
      const place = `${positions.get(entry.originalSource) ?? 0},${entry.originalLine + 1}`;
      if (place !== lastPlace) stretches.push(`[${column},${place}]`);
      lastPlace = place;
    }
    return stretches.join();
  });
  const files = sources.map((source) => relative(".", resolve(dirname(bundlePath), decodeURIComponent(source))));
  return { files, lines: lines.join(";") };
}
