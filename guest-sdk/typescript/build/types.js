// Type checking, with the project's tsconfig.json if it has one.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";

import { ProjectError, requireTool, SDK_FOLDER } from "./toolchain.js";

/**
 * Checks the entry, what it imports and the project's declaration files, but not tests or scripts beside them.
 *
 * @param {string} entry
 */
export function checkTypes(entry) {
  const ts = requireTool("typescript");
  const own = existsSync("tsconfig.json") ? [resolve("tsconfig.json")] : [];
  const config = {
    extends: [join(SDK_FOLDER, "project.tsconfig.json"), ...own],
    files: [entry],
    include: ["**/*.d.ts"],
  };
  const { fileNames, options, errors } = ts.parseJsonConfigFileContent(config, ts.sys, process.cwd());
  const program = ts.createProgram({ rootNames: fileNames, options, configFileParsingDiagnostics: errors });

  // The SDK has been checked already, and need not meet the project's options.
  const files = program.getSourceFiles().filter((file) => !resolve(file.fileName).startsWith(SDK_FOLDER));
  const problems = [
    ...program.getConfigFileParsingDiagnostics(),
    ...program.getOptionsDiagnostics(),
    ...files.flatMap((file) => program.getSemanticDiagnostics(file)),
  ];
  if (problems.length === 0) return;
  const host = { getCurrentDirectory: () => process.cwd(), getCanonicalFileName: String, getNewLine: () => "\n" };
  throw new ProjectError(ts.formatDiagnostics(problems, host));
}
