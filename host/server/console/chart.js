// A line chart over time.

import { empty, h, svg } from "./dom.js";
import { moment } from "./format.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [560, 210, 68, 10, 10, 26];
const COLOURS = 6;

/**
 * @param {number[]} times
 * @param {[string, number[]][]} lines Each line's name, and its value at each time.
 * @param {(value: number) => string} format
 * @param {number} [base] 1024 for bytes, so that the grid falls on round sizes.
 */
export function chart(times, lines, format, base = 1000) {
  if (lines.length === 0) return empty("No state has been counted yet.");
  if (times.length < 2) return empty("The chart starts once there are two checkpoints.");
  const [first, last] = [times[0], times[times.length - 1]];
  const step = gridStep(Math.max(4, ...lines.flatMap(([, values]) => values)) / 4, base);
  /** @param {number} time */
  const x = (time) => LEFT + ((time - first) / Math.max(last - first, 1)) * (WIDTH - LEFT - RIGHT);
  /** @param {number} value */
  const y = (value) => HEIGHT - BOTTOM - (value / (4 * step)) * (HEIGHT - TOP - BOTTOM);

  const grid = [0, 1, 2, 3, 4].flatMap((line) => [
    svg("line", { class: "grid", x1: LEFT, x2: WIDTH - RIGHT, y1: y(line * step), y2: y(line * step) }),
    svg("text", { x: LEFT - 8, y: y(line * step) + 4, "text-anchor": "end" }, format(line * step)),
  ]);
  const clock = ["start", "middle", "end"].map((anchor, half) => {
    const time = first + ((last - first) * half) / 2;
    const text = last - first > 864e5 ? moment(time).slice(5, -3) : moment(time).slice(11);
    return svg("text", { x: x(time), y: HEIGHT - 6, "text-anchor": anchor }, text);
  });
  const paths = lines.map(([name, values], line) => {
    const dots = values.map((value, at) => {
      const title = svg("title", {}, `${name}: ${format(value)} at ${moment(times[at])}`);
      return svg("circle", { cx: x(times[at]), cy: y(value), r: 5 }, title);
    });
    const points = values.map((value, at) => `${x(times[at])},${y(value)}`).join(" ");
    return svg("g", { class: `line-${line % COLOURS}` }, svg("polyline", { points }), ...dots);
  });
  const legend = lines.map(([name, values], line) =>
    h("li", { class: `line-${line % COLOURS}` }, name, h("b", {}, format(values[values.length - 1]))),
  );
  const label = `Chart of ${lines.map(([name]) => name).join(", ")}`;
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    ...grid,
    ...clock,
    ...paths,
  );
  return h("figure", { class: "chart" }, picture, h("ul", {}, ...legend));
}

/** The smallest round step that is at least `least`. @param {number} least @param {number} base */
function gridStep(least, base) {
  const unit = base ** Math.floor(Math.log(least) / Math.log(base));
  return (
    unit * ([1, 2, 3, 5, 10, 15, 25, 50, 75, 100, 150, base / 4, base / 2].find((size) => size * unit >= least) ?? base)
  );
}
