// The dialogs that change a job: savepoint, stop, start and upgrade.

import { ask, jobRoute, messageOf, request } from "./api.js";
import { h, show } from "./dom.js";
import { bytes, count } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Deployed, Deployment } from "./model.js" */

/**
 * Shows a dialog, and resolves when it has closed. The last action is the main one. An action gives the text to show,
 * or nothing to close the dialog.
 * @param {string} title @param {Child[]} fields @param {Record<string, () => Promise<string | null>>} actions
 * @returns {Promise<void>}
 */
function dialog(title, fields, actions) {
  const outcome = h("output");
  /** @param {() => Promise<string | null>} action */
  const perform = async (action) => {
    inputs.disabled = true;
    try {
      const text = await action();
      [outcome.className, outcome.textContent] = ["note", text];
      if (text === null) element.close();
    } catch (error) {
      [outcome.className, outcome.textContent] = ["alert", messageOf(error)];
    }
    inputs.disabled = false;
  };
  const buttons = Object.entries(actions).map(([name, action], at, all) => {
    const isMain = at === all.length - 1;
    return h(
      "button",
      { type: isMain ? "submit" : "button", class: isMain && "main", click: () => void perform(action) },
      name,
    );
  });
  const close = h("button", { type: "button", click: () => element.close() }, "Close");
  const inputs = h(
    "fieldset",
    { class: "stack" },
    ...fields,
    outcome,
    h("div", { class: "buttons" }, close, ...buttons),
  );
  const form = h("form", { submit: (event) => event.preventDefault() }, h("h2", {}, title), inputs);
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { "aria-label": title }, form);
  // Escape would hide the outcome of a request that goes on.
  element.addEventListener("cancel", (event) => {
    if (inputs.disabled) event.preventDefault();
  });
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      element.remove();
      resolve();
    });
  });
}

/** @param {string} job */
export function savepoint(job) {
  const name = h("input", { value: `${job}-${new Date().toISOString().slice(0, 19).replace(/\D/g, "")}` });
  const take = async () => {
    /** @type {{ name: string, checkpoint: number, bytes: number }} */
    const saved = await ask(jobRoute(job, "savepoints"), "POST", { name: name.value });
    return `Saved checkpoint ${saved.checkpoint} as ${saved.name} (${bytes(saved.bytes)}).`;
  };
  const about = h("p", {}, "A savepoint is a copy of the state that no job changes or deletes. The job runs on.");
  return dialog("Take a savepoint", [about, h("label", {}, "Name", name)], { "Take savepoint": take });
}

/** @param {string} job */
export function stop(job) {
  const about = h("p", {}, "The job takes a last checkpoint and stops. Its timers and windows stay open.");
  return dialog(`Stop ${job}`, [about], { "Stop job": () => ask(jobRoute(job, "stop"), "POST").then(() => null) });
}

/** @param {string} job */
export async function start(job) {
  await ask(jobRoute(job, "start"), "POST");
}

/** @param {string} job */
export async function upgrade(job) {
  /** @type {Deployment} */
  const current = await ask(jobRoute(job, "deployment"));
  const text = h("textarea", { rows: 12, spellcheck: "false" }, current.job);
  const list = h("div", { class: "stack" });
  /** @type {Map<string, HTMLInputElement>} */
  const pickers = new Map();
  const listComponents = () => {
    const paths = new Set(Array.from(text.value.matchAll(/component\s*=\s*["']([^"']+)/g), (match) => match[1]));
    for (const path of pickers.keys()) if (!paths.has(path)) pickers.delete(path);
    for (const path of paths) if (!pickers.has(path)) pickers.set(path, h("input", { type: "file", accept: ".wasm" }));
    show(list, ...Array.from(pickers, ([path, picker]) => h("label", {}, `A new ${path}, if it has changed`, picker)));
  };
  text.addEventListener("change", listComponents);
  listComponents();

  /** @param {boolean} isDryRun @returns {Promise<Deployed>} */
  const deploy = async (isDryRun) => {
    /** @type {Deployment["components"]} */
    const components = {};
    for (const [path, { files }] of pickers)
      components[path] = files?.length ? await upload(files[0]) : current.components[path];
    const version = { ...current, job: text.value, components, parallelism: null, drop_state: [] };
    return ask(`${jobRoute(job)}?dry_run=${String(isDryRun)}`, "PUT", version);
  };
  return dialog(`Upgrade ${job}`, [h("label", {}, "Job file", text), list], {
    "Dry run": () => deploy(true).then(rehearsed),
    "Upgrade job": () => deploy(false).then(() => null),
  });
}

/** Uploads a component, and gives its digest. @param {File} file */
async function upload(file) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  const digest = Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
  await request(`components/${digest}`, { method: "PUT", body: file });
  return digest;
}

/** @param {Deployed} deployed */
function rehearsed({ checked_values, rehearsal }) {
  if (rehearsal?.new_error) throw new Error(`The new version failed: ${rehearsal.new_error}`);
  const outputs = Object.entries(rehearsal?.outputs ?? {}).flatMap(([name, { old_rows, new_rows, differences }]) => [
    `Rows of ${name}: ${count(old_rows)} now, ${count(new_rows)} after`,
    ...differences,
  ]);
  const checked = `Stored values read: ${count(checked_values)}\nRecent records rehearsed: ${count(rehearsal?.records ?? 0)}`;
  const warning = rehearsal?.old_error ? [`The running version failed: ${rehearsal.old_error}`] : [];
  return [checked, ...outputs, ...warning].join("\n");
}
