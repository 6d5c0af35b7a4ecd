// The doctor's findings.

import { ask, jobRoute } from "../api.js";
import { badge, h, page } from "../dom.js";
import { sentence } from "../format.js";

/** Text with its `quoted` parts as code. @param {string} text */
const prose = (text) =>
  sentence(text)
    .split("`")
    .map((part, at) => (at % 2 === 1 ? h("code", {}, part) : part));

/** @param {string} name @param {string} text */
const part = (name, text) => [h("dt", {}, name), h("dd", {}, ...prose(text))];

/** @param {string} job */
export const doctorPage = (job) =>
  page(async () => {
    /** @type {import("../model.js").Diagnosis} */
    const { findings, summary, too_little_history } = await ask(jobRoute(job, "doctor"));
    const cards = findings.map(({ kind, operator, state, summary, forecast, fix }) =>
      h(
        "section",
        { class: "card finding" },
        h("h2", {}, badge(kind, "warn"), state === null ? operator : `${operator}.${state}`),
        h(
          "dl",
          {},
          ...part("Evidence", summary),
          ...(forecast ? part("Forecast", forecast.summary) : []),
          ...part("Fix", fix),
        ),
      ),
    );
    return [
      h("p", { class: findings.length > 0 || too_little_history ? "muted" : "note" }, sentence(summary)),
      ...cards,
    ];
  });
