// The latest dead letters and log lines, the newest first.

import { Refusal, ask, jobRoute, parse, request } from "../api.js";
import { badge, card, h, page, table, verbatim } from "../dom.js";
import { moment } from "../format.js";

/** @import { DeadLetter, LogLine } from "../model.js" */

const MOST_LINES = 200;
/** A long backlog is caught up with over several refreshes. */
const MOST_REQUESTS = 20;

/** @param {string} job */
export function deadLettersPage(job) {
  /** @type {string[]} */
  let lines = [];
  let query = "";
  const readMore = async () => {
    const reply = await request(jobRoute(job, `dead-letters${query}`));
    const more = (await reply.text()).split("\n").filter(Boolean);
    lines = [...lines, ...more].slice(-MOST_LINES);
    query = `?cursor=${encodeURIComponent(reply.headers.get("weir-cursor") ?? "")}`;
    return more.length > 0;
  };
  return page(async () => {
    try {
      for (let requests = 1; (await readMore()) && requests < MOST_REQUESTS; requests++);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 410)) throw error;
      query = "";
    }
    const rows = lines.toReversed().map((line) => {
      /** @type {DeadLetter} */
      const {
        file,
        line: number,
        topic,
        partition,
        offset,
        operator,
        field,
        error,
        record,
        record_base64,
      } = parse(line);
      const place = [file, number, topic, partition, offset]
        .filter((part) => part !== null && part !== undefined)
        .join(":");
      return [
        verbatim(place),
        operator ?? "–",
        verbatim(field === null ? error : `${field}: ${error}`),
        h("pre", {}, record ?? `base64: ${record_base64 ?? ""}`),
      ];
    });
    return [
      card(
        "Latest dead letters",
        table(["From", "Operator", "Error", "Record"], rows, "No record has been set aside."),
      ),
    ];
  });
}

/** @param {string} job */
export const logPage = (job) =>
  page(async () => {
    /** @type {LogLine[]} */
    const lines = await ask(jobRoute(job, "logs"));
    const rows = lines
      .slice(-MOST_LINES)
      .toReversed()
      .map(({ time, level, operator, message }) => [
        h("time", {}, moment(time)),
        badge(level),
        operator ?? "–",
        verbatim(message),
      ]);
    return [card("Latest lines", table(["Time", "Level", "Operator", "Message"], rows, "Nothing has been logged."))];
  });
