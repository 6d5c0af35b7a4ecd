// The state browser: one key's state and timers, and the largest and hottest keys to start from.

import { ask, jobRoute } from "../api.js";
import { card, empty, h, page, table, verbatim } from "../dom.js";
import { bytes, count, moment, percent } from "../format.js";
import { statesOf } from "../sizes.js";

/** @import { Activity, KeyState, Page } from "../model.js" */

const MOST_KEYS = 12;

/** @param {number | undefined} window */
const inWindow = (window) => (window === undefined ? "" : `, window ${JSON.stringify(window)}`);

/** @param {string} job @param {URLSearchParams} query @returns {Page} */
export function keysPage(job, query) {
  const key = query.get("key");
  /** @param {string} key */
  const address = (key) => `#/jobs/${job}/keys?${new URLSearchParams({ key }).toString()}`;
  /** @param {string} key */
  const link = (key) => h("a", { href: address(key) }, verbatim(key || "(empty)"));
  const input = h("input", { value: key ?? "", "aria-label": "Key", placeholder: "A key", spellcheck: "false" });
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    location.hash = address(input.value);
  };

  /** @type {KeyState | undefined} */
  let found;
  /** A stopped job's state is read from this checkpoint, which is too much work to repeat. @type {number | undefined} */
  let foundAt;
  const results = page(async () => {
    /** @type {Activity} */
    const { ledger, readings } = await ask(jobRoute(job, "activity"));
    const route = jobRoute(job, key === null ? "key" : `key?${new URLSearchParams({ key }).toString()}`);
    const checkpoint = readings ? undefined : ledger.history.at(-1)?.checkpoint;
    if (readings || checkpoint !== foundAt) found = /** @type {KeyState} */ (await ask(route));
    foundAt = checkpoint;
    const largest = statesOf(ledger)
      .flatMap(({ operator, name, largest }) => largest.map((held) => ({ state: `${operator}.${name}`, ...held })))
      .sort((a, b) => b.bytes - a.bytes)
      .map((held) => [link(held.key), held.state + inWindow(held.window), count(held.entries), bytes(held.bytes)]);
    const hottest = Object.entries(ledger.operators).flatMap(([operator, { traffic }]) =>
      traffic.hottest.map((hot) => [
        link(hot.key),
        operator,
        `~${count(hot.records)}`,
        percent(hot.records / traffic.keyed_records),
      ]),
    );
    return [
      found && (key !== null || found.states.length > 0) && holdings(key, found),
      h(
        "div",
        { class: "pair" },
        card(
          "Largest keys",
          table(["Key", "State", "#Entries", "#Size"], largest.slice(0, MOST_KEYS), "No key holds state."),
        ),
        card(
          "Hottest keys",
          table(["Key", "Operator", "#Recent records", "#Share"], hottest.slice(0, MOST_KEYS), "No key stands out."),
        ),
      ),
    ];
  });
  const form = h("form", { class: "search", submit }, input, h("button", { class: "main" }, "Look up"));
  return { element: h("div", { class: "stack" }, form, results.element), refresh: results.refresh };
}

/** @param {string | null} key @param {KeyState} found */
function holdings(key, { states, timers, is_cut }) {
  const values = states.map((held) => [
    `${held.operator}.${held.state}`,
    `task ${held.task}${inWindow(held.window)}`,
    h("pre", {}, JSON.stringify(held.value, null, 2), held.is_cut && "\n…"),
  ]);
  const due = timers.map((timer) => [
    timer.operator,
    `${timer.domain} time${inWindow(timer.window)}`,
    moment(timer.time),
  ]);
  return h(
    "section",
    { class: "card stack" },
    h("h2", {}, key === null ? "State that belongs to tasks" : verbatim(key)),
    table(["State", "Where", "Value"], values, "No state is stored for this key."),
    due.length > 0 && table(["Operator", "Timer", "Due"], due, ""),
    is_cut && empty("There is more; weir state export has it all."),
  );
}
