// What all of a job's pages share: its name and status, its actions, and the tabs.

import { savepoint, start, stop, upgrade } from "../actions.js";
import { ask, jobRoute, messageOf } from "../api.js";
import { badge, h, show, update } from "../dom.js";
import { checkpointsPage } from "./checkpoints.js";
import { doctorPage } from "./doctor.js";
import { keysPage } from "./keys.js";
import { deadLettersPage, logPage } from "./lines.js";
import { overviewPage } from "./overview.js";
import { statePage } from "./state.js";

/** @import { JobStatus, Page, Session } from "../model.js" */

/** @type {[string, string, (job: string, query: URLSearchParams) => Page][]} */
const TABS = [
  ["", "Overview", overviewPage],
  ["state", "State", statePage],
  ["keys", "Keys", keysPage],
  ["checkpoints", "Checkpoints", checkpointsPage],
  ["doctor", "Doctor", doctorPage],
  ["dead-letters", "Dead letters", deadLettersPage],
  ["log", "Log", logPage],
];

/**
 * @param {string} job @param {string} tab @param {URLSearchParams} query @param {Session} session
 * @returns {Page}
 */
export function jobPage(job, tab, query, { can_change, is_server }) {
  const current = TABS.find(([path]) => path === tab) ?? TABS[0];
  const body = current[2](job, query);
  const [title, buttons] = [h("div", { class: "title" }), h("div", { class: "buttons" })];
  const [failure, refusal] = [h("p", { class: "alert" }), h("p", { class: "alert", role: "alert" })];

  /** @param {string} name @param {(job: string) => Promise<void>} action */
  const button = (name, action) => {
    const perform = () =>
      action(job)
        .then(refreshStatus)
        .then(() => show(refusal));
    return h(
      "button",
      { click: () => void perform().catch((/** @type {unknown} */ error) => show(refusal, messageOf(error))) },
      name,
    );
  };
  const refreshStatus = async () => {
    /** @type {JobStatus} */
    const { phase, error, troubles, versions, parallelism } = await ask(jobRoute(job));
    const facts = [
      versions.length > 0 && `version ${versions[versions.length - 1].number}`,
      parallelism && `parallelism ${parallelism}`,
    ];
    update(title, h("h1", {}, job), badge(phase), h("span", { class: "muted" }, facts.filter(Boolean).join(" · ")));
    update(failure, [error, ...troubles].filter(Boolean).join("\n") || null);
    const toggle = phase === "stopped" ? button("Start", start) : button("Stop", stop);
    if (can_change) update(buttons, button("Savepoint", savepoint), is_server && button("Upgrade", upgrade), toggle);
  };
  const tabs = TABS.map((other) =>
    h("a", { href: `#/jobs/${job}/${other[0]}`, "aria-current": other === current && "page" }, other[1]),
  );
  const head = h("div", { class: "head" }, title, buttons);
  return {
    element: h("div", { class: "stack" }, head, failure, refusal, h("nav", {}, ...tabs), body.element),
    refresh: () => refreshStatus().then(body.refresh),
  };
}
