// Draws a job from left to right.

import { h, svg } from "./dom.js";

/** @import { GraphNode } from "./model.js" */
/** @typedef {{ lines: string[], busy?: number, blocked?: number }} Label The shares are of the time, from 0 to 1. */

const [WIDTH, HEIGHT, ACROSS, DOWN] = [212, 104, 92, 22];

/** @param {GraphNode[]} nodes @param {(node: GraphNode) => Label} labelOf */
export function graph(nodes, labelOf) {
  /** @type {number[]} */
  const columns = [];
  for (const node of nodes) columns.push(Math.max(-1, ...node.from.map(([from]) => columns[from])) + 1);
  // An input stands just before its first reader, so that its edge passes behind no other node.
  for (const [at, node] of nodes.entries()) {
    const readers = columns.filter((_, other) => nodes[other].from.some(([from]) => from === at));
    if (node.kind === "input" && readers.length > 0) columns[at] = Math.min(...readers) - 1;
  }
  /** @param {number} column @param {number} [before] */
  const inColumn = (column, before) => columns.slice(0, before).filter((other) => other === column).length;
  const rows = Math.max(...columns.map((column) => inColumn(column)));
  const places = columns.map((column, at) => ({
    x: column * (WIDTH + ACROSS),
    y: (inColumn(column, at) + (rows - inColumn(column)) / 2) * (HEIGHT + DOWN),
  }));

  const edges = nodes.flatMap((node, at) =>
    node.from.map(([from, how]) => {
      const [x1, y1, x2, y2] = [
        places[from].x + WIDTH,
        places[from].y + HEIGHT / 2,
        places[at].x,
        places[at].y + HEIGHT / 2,
      ];
      const middle = (x1 + x2) / 2;
      const path = svg("path", { d: `M${x1},${y1} C${middle},${y1} ${middle},${y2} ${x2},${y2} m-7,-4 l7,4 l-7,4` });
      return svg("g", { class: "edge" }, path, svg("text", { x: middle, y: (y1 + y2) / 2 - 7 }, fitted(how, 14)));
    }),
  );
  const width = (Math.max(...columns) + 1) * (WIDTH + ACROSS) - ACROSS + 2;
  const viewBox = `-1 -1 ${width} ${rows * (HEIGHT + DOWN) - DOWN + 2}`;
  const boxes = nodes.map((node, at) => box(node, labelOf(node), places[at]));
  return h(
    "div",
    { class: "graph" },
    svg("svg", { viewBox, width, role: "img", "aria-label": "The job's graph" }, ...edges, ...boxes),
  );
}

/** @param {GraphNode} node @param {Label} label @param {{ x: number, y: number }} place */
function box(node, { lines, busy, blocked }, { x, y }) {
  /** @param {string} name @param {number} from @param {number} share */
  const bar = (name, from, share) =>
    svg("rect", {
      class: name,
      x: 14 + from * (WIDTH - 28),
      y: HEIGHT - 14,
      width: share * (WIDTH - 28),
      height: 5,
      rx: 2.5,
    });
  const bars =
    blocked === undefined ? [] : [bar("track", 0, 1), bar("busy", 0, busy ?? 0), bar("blocked", 1 - blocked, blocked)];
  return svg(
    "g",
    { class: `node ${node.kind}`, transform: `translate(${x},${y})` },
    svg("rect", { class: "frame", width: WIDTH, height: HEIGHT, rx: 10 }),
    svg("text", { class: "name", x: 14, y: 25 }, fitted(node.name, 15), svg("title", {}, node.name)),
    svg("text", { class: "kind", x: WIDTH - 14, y: 24 }, node.kind),
    ...lines.map((line, at) => svg("text", { x: 14, y: 46 + at * 17 }, fitted(line, 30))),
    ...bars,
  );
}

/** @param {string} text @param {number} most */
const fitted = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
