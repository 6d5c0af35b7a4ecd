// The latest dead letters and log lines, the newest first.

import { Refusal, ask, jobRoute, parse, request } from "../api.js";
import { badge, card, h, page, table, verbatim } from "../dom.js";
import { moment } from "../format.js";

/** @import { DeadLetter, LogLine } from "../model.js" */

const MOST_LINES = 200;
const MOST_CHARACTERS = 16_384;
/** A long backlog is caught up with over several refreshes. */
const MOST_REQUESTS = 20;

/** What is shown of a dead letter. @param {string} text */
function summarize(text) {
  /** @type {DeadLetter} */
  const { file, line, topic, partition, offset, operator, field, error, record, record_base64 } = parse(text);
  /** @param {string} whole */
  const cut = (whole) => (whole.length > MOST_CHARACTERS ? `${whole.slice(0, MOST_CHARACTERS)}…` : whole);
  return {
    place: [file, line, topic, partition, offset].filter((part) => part !== null && part !== undefined).join(":"),
    operator: operator ?? "–",
    error: cut(field === null ? error : `${field}: ${error}`),
    record: cut(record ?? `base64: ${record_base64 ?? ""}`),
  };
}

/** @param {string} job */
export function deadLettersPage(job) {
  /** @type {ReturnType<typeof summarize>[]} */
  let letters = [];
  /** @type {string | null} */
  let cursor = null;
  const readMore = async () => {
    const query = cursor === null ? "recent=true" : `cursor=${encodeURIComponent(cursor)}`;
    const reply = await request(jobRoute(job, `dead-letters?${query}`));
    const more = (await reply.text()).split("\n").filter(Boolean);
    letters = [...letters, ...more.slice(-MOST_LINES).map(summarize)].slice(-MOST_LINES);
    cursor = reply.headers.get("weir-cursor");
    return more.length > 0;
  };
  return page(async () => {
    try {
      for (let requests = 1; (await readMore()) && requests < MOST_REQUESTS; requests++);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 410)) throw error;
      [letters, cursor] = [[], null];
    }
    const rows = letters
      .toReversed()
      .map(({ place, operator, error, record }) => [verbatim(place), operator, verbatim(error), h("pre", {}, record)]);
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
