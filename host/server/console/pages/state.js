// The size of each state, now and over time.

import { ask, jobRoute } from "../api.js";
import { card, h, page, table } from "../dom.js";
import { bytes, count } from "../format.js";
import { sizeChart, sizeCharts, statesOf } from "../sizes.js";

/** @import { Activity } from "../model.js" */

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
