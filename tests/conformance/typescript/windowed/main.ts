// Sums up each window's readings with every kind of state that sessions can merge.

import { input, listState, onWindow, output, reducingState, t } from "weir";

import { mean } from "../mean.js";

const highest = reducingState("highest", t.int, (one, other) => (one > other ? one : other));
const seen = listState("seen", t.int);

const summaries = output("summaries", {
  key: t.text,
  start: t.timestamp,
  end: t.timestamp,
  highest: t.int.optional(),
  mean: t.int.optional(),
  count: t.safeInt,
});

input("readings", { n: t.int }, ({ n }) => {
  highest.add(n);
  mean.add(n);
  seen.push(n);
});

onWindow(({ start, end }, ctx) => {
  summaries.emit({ key: ctx.key, start, end, highest: highest.get(), mean: mean.get(), count: seen.get().length });
});
