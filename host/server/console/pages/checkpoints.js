// The history of checkpoints, and what holds their storage.

import { ask, jobRoute } from "../api.js";
import { chart } from "../chart.js";
import { badge, card, h, page, table } from "../dom.js";
import { bytes, duration, moment } from "../format.js";

/** @import { Activity, Listing, Sample } from "../model.js" */

/** @param {string} job */
export const checkpointsPage = (job) =>
  page(async () => {
    /** @type {Activity} */
    const { ledger } = await ask(jobRoute(job, "activity"));
    /** @type {Listing} */
    const listing = await ask(jobRoute(job, "checkpoints"));
    const times = ledger.history.map((sample) => sample.time);
    /** @param {string} name @param {Exclude<keyof Sample, "operators">} figure @returns {[string, number[]]} */
    const line = (name, figure) => [name, ledger.history.map((sample) => sample[figure])];
    const history = ledger.history
      .toReversed()
      .map((sample) => [
        String(sample.checkpoint),
        moment(sample.time),
        listing.checkpoints.some(({ id }) => id === sample.checkpoint) && badge("kept"),
        ...[sample.delta_bytes, sample.full_bytes].map(bytes),
        ...[sample.took_micros, sample.pause_micros].map(duration),
      ]);
    const holders = listing.holders.map((holder) => [
      holder.operator,
      holder.state ?? "RocksDB's records",
      bytes(holder.last_bytes),
      bytes(holder.earlier_bytes),
    ]);
    return [
      h("p", { class: "alert" }, listing.damage.join("\n") || null),
      h(
        "div",
        { class: "pair" },
        card("Size", chart(times, [line("in all", "full_bytes"), line("written", "delta_bytes")], bytes, 1024)),
        card("Time", chart(times, [line("storing", "took_micros"), line("pause", "pause_micros")], duration)),
      ),
      card(
        `Storage: ${bytes(listing.stored_bytes)}`,
        table(["Operator", "State", "#Last checkpoint", "#Earlier ones"], holders, "Nothing is stored."),
      ),
      card(
        "History, thinned with age",
        table(
          ["Checkpoint", "Taken", "", "#Written", "#In all", "#Storing", "#Pause"],
          history,
          "There is no checkpoint yet.",
        ),
      ),
    ];
  });
