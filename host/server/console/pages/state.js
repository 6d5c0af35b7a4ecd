// The size of each state, now and over time.

import { ask, jobRoute } from "../api.js";
import { chart } from "../chart.js";
import { card, h, page, table } from "../dom.js";
import { bytes, compact, count } from "../format.js";

/** @import { Activity, Ledger, Usage } from "../model.js" */

const MOST_LINES = 6;

/** Each state with its operator's id, the largest first. @param {Ledger} ledger */
export const statesOf = ({ operators }) =>
  Object.entries(operators)
    .flatMap(([operator, { states }]) => states.map((state) => ({ operator, ...state })))
    .sort((a, b) => b.live_bytes - a.live_bytes);

/** @param {Ledger} ledger @param {string} title @param {Exclude<keyof Usage, "is_estimate">} figure */
function sizeChart(ledger, title, figure) {
  const times = ledger.history.map((sample) => sample.time);
  /** @type {[string, number[]][]} */
  const lines = statesOf(ledger)
    .filter(({ operator, name }) => ledger.history.some((sample) => sample.operators[operator]?.states[name]))
    .slice(0, MOST_LINES)
    .map(({ operator, name }) => [
      `${operator}.${name}`,
      ledger.history.map((sample) => sample.operators[operator]?.states[name]?.[figure] ?? 0),
    ]);
  return card(title, figure.endsWith("bytes") ? chart(times, lines, bytes, 1024) : chart(times, lines, compact));
}

/** @param {Ledger} ledger */
export const sizeCharts = (ledger) =>
  h("div", { class: "pair" }, sizeChart(ledger, "Live size", "live_bytes"), sizeChart(ledger, "Keys", "keys"));

/** @param {string} job */
export const statePage = (job) =>
  page(async () => {
    /** @type {Activity} */
    const { ledger } = await ask(jobRoute(job, "activity"));
    const states = statesOf(ledger);
    const rows = states.map((state) => {
      const figures = [count(state.keys), count(state.entries), bytes(state.live_bytes), bytes(state.expired_bytes)];
      const marked = figures.map((figure) => (state.is_estimate ? `~${figure}` : figure));
      return [state.operator, state.name, h("code", {}, state.type), ...marked, bytes(state.disk_bytes)];
    });
    const heading = ["Operator", "State", "Type", "#Keys", "#Entries", "#Live", "#Expired", "#On disk"];
    const note =
      states.some((state) => state.is_estimate) && h("p", { class: "muted" }, "~ marks an estimate from a sample.");
    return [
      card(
        "At the last checkpoint",
        table(heading, rows, "State is counted at each checkpoint, and there is none yet."),
        note,
      ),
      sizeCharts(ledger),
      h("div", { class: "pair" }, sizeChart(ledger, "Entries", "entries"), sizeChart(ledger, "On disk", "disk_bytes")),
    ];
  });
