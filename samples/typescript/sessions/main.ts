// Each account's bursts of activity, with value state and a timer that every transaction moves.
//
// It expects each account's transactions in time order. Session windows do not.

import { type Context, input, onTimer, output, type Row, t, valueState } from "weir";

const GAP_MILLIS = 30_000;

const Session = { start: t.timestamp, end: t.timestamp, count: t.int, total: t.int };
type Session = Row<typeof Session>;

const session = valueState("session", Session);
const sessions = output("sessions", { account: t.text, start: t.safeInt, end: t.safeInt, count: t.int, total: t.int });

input("txns", { amount: t.int }, (txn, ctx) => {
  const { time } = ctx;
  let next = { start: time, end: time, count: 1n, total: txn.amount };
  const open = session.get();
  if (open) {
    ctx.deleteTimer("event", open.end + GAP_MILLIS);
    // The watermark trails the records, so the gap may be over before its timer has fired.
    if (time > open.end + GAP_MILLIS) {
      close(open, ctx);
    } else {
      next = { start: open.start, end: time, count: open.count + 1n, total: open.total + txn.amount };
    }
  }
  session.set(next);
  ctx.registerTimer("event", time + GAP_MILLIS);
});

onTimer((_timer, ctx) => {
  const open = session.take();
  if (open) close(open, ctx);
});

function close({ start, end, count, total }: Session, ctx: Context): void {
  sessions.emit({ account: ctx.key, start, end, count, total });
}
