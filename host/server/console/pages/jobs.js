// The tenant's jobs.

import { ask } from "../api.js";
import { badge, empty, h, page, table } from "../dom.js";
import { count, moment } from "../format.js";

/** @import { JobStatus, Session } from "../model.js" */

/** @param {Session} session */
export const jobsPage = ({ tenants }) =>
  page(async () => {
    if (tenants?.length === 0) return [empty("There is no tenant yet. weir tenant create NAME makes one.")];
    /** @type {JobStatus[]} */
    const jobs = await ask("jobs");
    const rows = jobs.map((job) => [
      h("a", { href: `#/jobs/${job.name}` }, job.name),
      badge(job.phase),
      moment(job.watermark),
      ...[job.records_read, job.rows_written, job.dead_letters].map(count),
      String(job.checkpoint ?? "–"),
    ]);
    const heading = ["Job", "Status", "Watermark", "#Records in", "#Rows out", "#Dead letters", "#Checkpoint"];
    return [
      h("h1", {}, "Jobs"),
      h("section", { class: "card" }, table(heading, rows, "No jobs yet. weir deploy JOB.toml adds one.")),
    ];
  });
