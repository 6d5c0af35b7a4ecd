/** The operator's modules are loaded once, by the build, and every instance starts from a snapshot of the result. */
export let isBuilding = true;

export function endBuilding(): void {
  isBuilding = false;
}
