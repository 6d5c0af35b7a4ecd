import { aggregatingState, t } from "weir";

/** The mean of integers, rounded toward zero. */
export const mean = aggregatingState(
  "mean",
  { sum: t.int, count: t.int },
  {
    create: () => ({ sum: 0n, count: 0n }),
    add: ({ sum, count }, input: bigint) => ({ sum: sum + input, count: count + 1n }),
    merge: (one, other) => ({ sum: one.sum + other.sum, count: one.count + other.count }),
    result: ({ sum, count }) => sum / count,
  },
);
