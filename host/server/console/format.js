// Figures as text.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) => short.format(value);

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(value / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${unit}`;
}

/** @param {number} micros */
export function duration(micros) {
  return micros >= 1e6 ? `${(micros / 1e6).toFixed(1)} s` : `${(micros / 1e3).toFixed(micros < 1e4 ? 2 : 0)} ms`;
}

/** In UTC, as everywhere in weir. @param {number | string | object | null} time An object is a number past 2^53. */
export function moment(time) {
  if (time === null) return "–";
  const date = new Date(typeof time === "object" ? NaN : time);
  return Number.isNaN(date.getTime()) ? JSON.stringify(time) : date.toISOString().replace("T", " ").slice(0, -5);
}

/** @param {string} text */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
