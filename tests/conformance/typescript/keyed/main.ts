// Does what each command says, and emits what it reads.

import * as weir from "weir";
import { type Context, t } from "weir";

import { mean } from "../mean.js";

/** A field of every type. It is read, stored and emitted. */
const Sample = {
  flag: t.bool,
  count: t.int,
  ratio: t.float.optional(),
  price: t.decimal,
  name: t.text.at("user.name").optional(),
  blob: t.bytes,
  at: t.timestamp,
  extra: t.json().optional(),
};
const Line = { text: t.text.payload() };

const TEN_SECONDS = 10_000;

const value = weir.valueState("value", t.text);
const total = weir.valueState("total", t.int);
const sample = weir.valueState("sample", Sample);
const list = weir.listState("list", t.text);
const map = weir.mapState("map", t.int, t.text);
const joined = weir.reducingState("joined", t.text, (soFar, text) => soFar + text);
const recent = weir.valueState("recent", t.text, { ttl: { millis: TEN_SECONDS, refreshOnRead: true } });
const tags = weir.mapState("tags", t.text, t.int, { ttl: { millis: TEN_SECONDS, refreshOnRead: true } });
const trail = weir.listState("trail", t.int, { ttl: { millis: TEN_SECONDS, clock: "event" } });
const rules = weir.broadcastState("rules", t.text, t.int);
const buffer = weir.splitListState("buffer", t.text);
const shared = weir.unionListState("shared", t.text);

const answers = weir.output("answers", { key: t.text, n: t.int.optional(), text: t.text.optional() });
const echoes = weir.output("echoes", Sample);
const copies = weir.output("copies", Line);

function answer(ctx: Context, n: bigint | number | undefined, text?: string): void {
  answers.emit({ key: ctx.key, n: n === undefined ? n : BigInt(n), text });
}

weir.input(
  "commands",
  { op: t.text, n: t.int.optional(), text: t.text.optional() },
  ({ op, n = 0n, text = "" }, ctx) => {
    obey(ctx, op, n, text);
  },
);

function obey(ctx: Context, op: string, n: bigint, text: string): void {
  switch (op) {
    case "set":
      return value.set(text);
    case "get":
      return answer(ctx, undefined, value.get());
    case "add":
      total.set((total.get() ?? 0n) + n);
      return answer(ctx, total.get());
    case "push":
      return list.push(text);
    case "list":
      return list.get().forEach((element, at) => answer(ctx, at, element));
    case "put":
      return void map.set(n, text);
    case "lookup":
      return answer(ctx, n, map.get(n));
    case "remove":
      return map.delete(n);
    case "entries":
      return answer(ctx, undefined, Array.from(map, ([key, entry]) => `${key}=${entry};`).join(""));
    case "empty":
      answer(ctx, Number(list.isEmpty()), "list");
      return answer(ctx, Number(map.isEmpty()), "map");
    case "clear":
      return [value, list, map].forEach((state) => state.clear());
    case "fill":
      for (let at = 0n; at < n; at++) {
        list.push(text);
        map.set(at, text);
      }
      return;
    case "measure": {
      const sumOfKeys = map.keys().reduce((sum, key) => sum + key, 0n);
      answer(ctx, [...list].length, "elements");
      return answer(ctx, sumOfKeys, "sum of keys");
    }
    case "fold":
      joined.add(text);
      return mean.add(n);
    case "folded":
      return answer(ctx, mean.get(), joined.get());
    case "remember":
      tags.set(text, n);
      return recent.set(text);
    case "recall":
      return answer(ctx, tags.get(text), recent.get());
    case "mark":
      return trail.push(n);
    case "timer":
      return ctx.registerTimer("event", Number(n));
    case "cancel":
      return ctx.deleteTimer("event", Number(n));
    case "alarm":
      return ctx.registerTimer("processing", ctx.now + Number(n));
    case "times":
      answer(ctx, ctx.time, "time");
      answer(ctx, ctx.watermark === -Infinity ? undefined : ctx.watermark, "watermark");
      return answer(ctx, ctx.now, "now");
    case "task":
      return answer(ctx, ctx.task, `of ${ctx.parallelism}`);
    case "config":
      answer(ctx, undefined, ctx.config("greeting"));
      return answer(ctx, undefined, ctx.config("unset"));
    case "rule":
      return answer(ctx, rules.get(text), text);
    case "buffer":
      buffer.push(text);
      return shared.push(text);
    case "say":
      console.log("printed", text);
      return console.warn("logged", text);
    default:
      // What a failing record has done must be undone.
      value.set("spoilt");
      answer(ctx, undefined, "spoilt");
      throw new Error(`it was told to ${op}`);
  }
}

// Emits the sample that the key stored before this one.
weir.input("samples", Sample, (record) => {
  const earlier = sample.get();
  if (earlier) echoes.emit(earlier);
  sample.set(record);
});

weir.input("lines", Line, (line) => copies.emit(line));

weir.broadcastInput(
  "rules",
  { name: t.text, limit: t.int },
  (rule, ctx) => {
    rules.set(rule.name, rule.limit);
    ctx.visitKeys(total);
  },
  (rule, ctx) => {
    const sum = total.get();
    if (sum !== undefined && sum > rule.limit) answer(ctx, sum, rule.name);
  },
);

weir.onTimer(({ time, domain }, ctx) => answer(ctx, time, domain));
weir.onRestore(() => console.log(`restored with ${shared.get().length} shared`));
weir.onFinish((ctx) => buffer.take().forEach((text) => answer(ctx, undefined, text)));
