// The pinned tools. They are installed apart from the SDK, in the folder that $WEIR_NPM_TOOLS names.

import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const SDK_FOLDER = fileURLToPath(new URL("..", import.meta.url));

/**
 * @typedef {object} Tools
 * @property {typeof import("componentize-qjs")} componentize-qjs
 * @property {typeof import("esbuild")} esbuild
 * @property {typeof import("typescript")} typescript
 */

/** @type {<Name extends keyof Tools>(name: Name) => Tools[Name]} */
export const requireTool = createRequire(resolve(process.env.WEIR_NPM_TOOLS ?? "", "package.json"));

/** A fault in the project, whose message says all that the user needs. */
export class ProjectError extends Error {}
