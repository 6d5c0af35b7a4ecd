// The states in a job's ledger, and charts of their sizes.

import { chart } from "./chart.js";
import { card, h } from "./dom.js";
import { bytes, compact } from "./format.js";

/** @import { Ledger, Usage } from "./model.js" */

const MOST_LINES = 6;

/** Each state with its operator's id, the largest first. @param {Ledger} ledger */
export const statesOf = ({ operators }) =>
  Object.entries(operators)
    .flatMap(([operator, { states }]) => states.map((state) => ({ operator, ...state })))
    .sort((a, b) => b.live_bytes - a.live_bytes);

/** @param {Ledger} ledger @param {string} title @param {Exclude<keyof Usage, "is_estimate">} figure */
export function sizeChart(ledger, title, figure) {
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
