// A job's graph, with rates, backpressure and watermarks.

import { ask, jobRoute } from "../api.js";
import { badge, card, h, page, table, tiles, verbatim } from "../dom.js";
import { bytes, compact, count, moment, percent } from "../format.js";
import { graph } from "../graph.js";
import { sizeCharts, statesOf } from "../sizes.js";

/** @import { Activity, Flow, GraphNode, JobStatus, Readings } from "../model.js" */

/** @param {string} job */
export function overviewPage(job) {
  /** @type {Activity | undefined} */
  let before;
  return page(async () => {
    /** @type {Activity} */
    const now = await ask(jobRoute(job, "activity"));
    /** @type {JobStatus} */
    const status = await ask(jobRoute(job));
    const picture = graph(now.graph, (node) => label(node, now, before));
    before = now;
    const states = statesOf(now.ledger);
    const figures = tiles([
      ["Records in", count(status.records_read)],
      ["Rows out", count(status.rows_written)],
      ["Dead letters", count(status.dead_letters)],
      ["Live state", bytes(states.reduce((sum, state) => sum + state.live_bytes, 0))],
      ["Watermark", moment(status.watermark)],
    ]);
    const splits = now.ledger.splits.map(({ input, split, watermark, is_active }) => [
      input,
      verbatim(split),
      moment(watermark),
      badge(is_active ? "active" : "idle"),
    ]);
    const key = h(
      "p",
      { class: "key" },
      h("span", { class: "busy" }, "busy"),
      h("span", { class: "blocked" }, "held up by what comes after"),
    );
    const watermarks =
      splits.length > 0 &&
      card("Splits at the last checkpoint", table(["Input", "Split", "Watermark", ""], splits, ""));
    return [figures, card("Graph", picture, key), sizeCharts(now.ledger), watermarks];
  });
}

/**
 * @param {GraphNode} node @param {Activity} now @param {Activity} [before]
 * @returns {import("../graph.js").Label}
 */
function label({ kind, name, from }, now, before) {
  /** How much a counter has risen in a second. @param {(readings: Readings) => number} counter */
  const rate = (counter) =>
    now.readings && before?.readings
      ? (Math.max(0, counter(now.readings) - counter(before.readings)) * 1000) / Math.max(1, now.time - before.time)
      : 0;
  /** @param {keyof Flow} field */
  const tasks = (field) =>
    (now.readings?.operators[name]?.tasks ?? []).map((_, at) =>
      rate((readings) => readings.operators[name]?.tasks.at(at)?.[field] ?? 0),
    );
  /** @param {number[]} rates */
  const perSecond = (...rates) => (before ? `${compact(rates.reduce((sum, rate) => sum + rate, 0))}/s` : "…");

  if (!now.readings) return { lines: [] };
  if (kind === "output") return { lines: [`${from[0][1] ? "late records" : "rows"} of ${now.graph[from[0][0]].name}`] };
  if (kind === "input") {
    const blocked = Math.min(
      1,
      rate((readings) => readings.inputs_blocked_seconds),
    );
    return {
      lines: [
        `${perSecond(rate((readings) => readings.inputs[name]?.records ?? 0))} read`,
        `backpressure ${percent(blocked)}`,
      ],
      blocked,
    };
  }
  // The slowest task sets the pace.
  const [busy, blocked] = [tasks("busy_seconds"), tasks("blocked_seconds")].map((shares) =>
    Math.min(1, Math.max(0, ...shares)),
  );
  const watermark = now.readings.operators[name]?.watermark ?? null;
  const lines = [
    `${perSecond(...tasks("records_in"))} in, ${perSecond(...tasks("rows_out"))} out`,
    `busy ${percent(busy)}, backpressure ${percent(blocked)}`,
    watermark === null ? "no watermark" : `at ${moment(watermark)}`,
  ];
  return { lines, busy, blocked };
}
