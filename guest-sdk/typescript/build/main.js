// Makes a component of a project, whose folder is the current one. `weir build` runs this.
//
// Usage: node main.js ENTRY WORK_FOLDER
//
// The work folder is empty. The component is left there as component.wasm.

import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";

import { bundleOperator, bundleSdk } from "./bundle.js";
import { installDependencies } from "./dependencies.js";
import { ProjectError, requireTool, SDK_FOLDER } from "./toolchain.js";
import { checkTypes } from "./types.js";

/** The operator is imported late, so that the SDK can prepare for it and report what it throws. */
const ROOT_MODULE = `
import { handler, load } from "./weir.js";
await load(() => import("./operator.js"));
export { handler };
`;

/**
 * @param {string} entry
 * @param {string} workFolder
 */
async function build(entry, workFolder) {
  installDependencies();
  // The bundler goes first, as it explains a missing module or bad syntax best.
  const places = await bundleOperator(entry, join(workFolder, "operator.js"));
  if (entry.endsWith(".ts")) checkTypes(entry);
  await bundleSdk(places, join(workFolder, "weir.js"));
  await writeFile(join(workFolder, "component.wasm"), await componentize(workFolder));
}

/**
 * Loads the bundles in the engine, and takes a snapshot of it.
 *
 * @param {string} workFolder
 */
async function componentize(workFolder) {
  const [witPath, jsPath] = [join(workFolder, "wit"), join(workFolder, "root.js")];
  await cp(join(SDK_FOLDER, "build/world.wit"), join(witPath, "world.wit"));
  await cp(join(SDK_FOLDER, "../../wit"), join(witPath, "deps/operator"), { recursive: true });
  await writeFile(jsPath, ROOT_MODULE);
  try {
    const options = { witPath, jsPath, jsSource: ROOT_MODULE, moduleRoot: workFolder, sync: true };
    return (await requireTool("componentize-qjs").componentize(options)).component;
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    throw new ProjectError(/<report>(.*)<\/report>/s.exec(message)?.[1] ?? message);
  }
}

const [entry = "", workFolder = ""] = process.argv.slice(2);
try {
  await build(entry, workFolder);
} catch (error) {
  if (!(error instanceof ProjectError)) throw error;
  console.error(error.message.trimEnd());
  process.exitCode = 1;
}
