// The project's own npm packages.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

import { ProjectError } from "./toolchain.js";

/** Installs what package.json asks for, unless that is there. A package's scripts could only make native code. */
export function installDependencies() {
  if (!existsSync("package.json") || spawnSync("npm", ["ls"], { stdio: "ignore" }).status === 0) return;
  // Writing a lock file would change the source of the component that is being built.
  const options = ["--no-save", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  const { status, error } = spawnSync("npm", ["install", ...options], { stdio: "inherit" });
  if (status !== 0) throw new ProjectError(error?.message ?? "npm could not install what package.json asks for");
}
