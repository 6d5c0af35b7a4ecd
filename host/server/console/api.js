// Requests to the server that the page came from. The token lasts as long as the tab does.

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** What is kept for this tab: the `token`, and the `tenant` that the admin acts for. */
export const kept = window.sessionStorage;

/**
 * @param {string} route What follows `/v1/`.
 * @param {RequestInit} [options]
 */
export async function request(route, options) {
  const headers = new Headers({ authorization: `Bearer ${kept.getItem("token") ?? ""}` });
  const tenant = kept.getItem("tenant");
  if (tenant) headers.set("weir-tenant", tenant);
  const reply = await fetch(`v1/${route}`, { ...options, headers }).catch(() => {
    throw new Refusal(0, "the server cannot be reached");
  });
  if (reply.ok) return reply;
  /** @type {{ error?: string }} */
  const problem = await reply
    .text()
    .then(parse)
    .catch(() => ({}));
  throw new Refusal(reply.status, problem.error ?? `the server has answered ${reply.status}`);
}

/**
 * @template T
 * @param {string} route
 * @param {string} [method]
 * @param {unknown} [body]
 * @returns {Promise<T>}
 */
export async function ask(route, method = "GET", body) {
  const reply = await request(route, { method, body: body === undefined ? null : JSON.stringify(body) });
  /** @type {T} */
  const parsed = parse(await reply.text(), /^jobs\/[^/]+\/key\b/.test(route));
  return parsed;
}

/**
 * @param {string} text
 * @param {boolean} [isStored] Whether it has stored values, whose numbers must be shown digit for digit.
 * @returns {never} Whatever the caller expects.
 */
export function parse(text, isStored = false) {
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const exactly = (_, value, context) =>
    typeof value === "number" && context?.source && String(value) !== context.source
      ? (JSON.rawJSON?.(context.source) ?? value)
      : value;
  /** @type {unknown} */
  const parsed = JSON.parse(text, isStored ? exactly : undefined);
  return /** @type {never} */ (parsed);
}

/** @param {string} job @param {string} [rest] */
export const jobRoute = (job, rest) => `jobs/${encodeURIComponent(job)}${rest ? `/${rest}` : ""}`;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
