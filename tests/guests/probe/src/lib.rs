//! Does what each record says, through the SDK, and emits what it reads.

#[path = "../../../conformance/rust/mean.rs"]
mod mean;

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mean::Mean;
use weir_sdk::TimeDomain::{Event, Processing};
use weir_sdk::{AggregatingState, Context, ListState, MapState, ReducingState, Result, Row};
use weir_sdk::{Timer, Timestamp, ValueState, bail, log};

#[derive(Row)]
struct Command<'a> {
    op: &'a str,
    n: Option<i64>,
    text: Option<&'a str>,
}

#[derive(Row)]
struct Answer<'a> {
    key: &'a str,
    answer: String,
}

const VALUE: ValueState<String> = ValueState::new("value");
const LIST: ListState<String> = ListState::new("list");
const MAP: MapState<i64, String> = MapState::new("map");
const JOINED: ReducingState<String> = ReducingState::new("joined", |so_far, new| so_far + &new);
const MEAN: AggregatingState<Mean> = AggregatingState::new("mean");
/// The command that each of the key's timers runs, with its own time added to the number.
const ON_TIMER: ValueState<String> = ValueState::new("on-timer");
const UNLISTED: ValueState<i64> = ValueState::new("unlisted");

static IN_GLOBAL: AtomicU32 = AtomicU32::new(0);

fn process(ctx: &Context, command: Command) -> Result<()> {
    let (n, text) = (command.n.unwrap_or(0), command.text.unwrap_or("").to_owned());
    let say = |answer: String| ctx.emit(Answer { key: ctx.key(), answer });
    let entries = |most| {
        MAP.iter(ctx)?
            .take(most)
            .map(|entry| entry.map(|(key, value)| format!("{key}={value}")))
            .collect::<Result<Vec<_>>>()
    };
    match command.op {
        "set" => VALUE.set(ctx, text),
        "get" => say(VALUE.get(ctx)?.unwrap_or("-".into())),
        "clear" => VALUE.clear(ctx),
        "push" => LIST.push(ctx, text),
        "list" => say(format!("{} {}", LIST.is_empty(ctx)?, LIST.get(ctx)?.join(","))),
        "replace-list" => LIST.set(ctx, (0..n).map(|_| text.clone())),
        "put" => MAP.put(ctx, &n, text),
        "lookup" => say(format!("{} {}", MAP.contains(ctx, &n)?, MAP.get(ctx, &n)?.unwrap_or("-".into()))),
        "remove" => MAP.remove(ctx, &n),
        "entries" => say(format!("{} {}", MAP.is_empty(ctx)?, entries(usize::MAX)?.join(","))),
        "first" => say(entries(1)?.concat()),
        "remove-while-iterating" => MAP.iter_after(ctx, &n)?.try_for_each(|entry| MAP.remove(ctx, &entry?.0)),
        "clear-map" => MAP.clear(ctx),
        "fold" => JOINED.add(ctx, text).and(MEAN.add(ctx, n)),
        "folded" => say(format!("{:?} {:?}", JOINED.get(ctx)?, MEAN.get(ctx)?)),
        "timer" => ctx.register_timer(Event, Timestamp(n)),
        "timer-if-odd" if n % 2 == 0 => Ok(()),
        "timer-if-odd" => ctx.register_timer(Event, Timestamp(n)),
        "delete-timer" => ctx.delete_timer(Event, Timestamp(n)),
        "clock-timer" => ctx.register_timer(Processing, Timestamp(n)),
        "clock-timer-in" => ctx.register_timer(Processing, Timestamp(ctx.now().millis() + n)),
        "on-timer" => ON_TIMER.set(ctx, format!("{n} {text}")),
        "times" => {
            say(format!("{:?} {:?}", ctx.time().ok().map(Timestamp::millis), ctx.watermark().map(Timestamp::millis)))
        }
        "config" => say(format!("{:?}", ctx.config::<i64>("limit")?)),
        "count-in-global" => say((IN_GLOBAL.fetch_add(1, Relaxed) + 1).to_string()),
        "echo" => say(text),
        "log" => {
            (0..n).for_each(|_| log::info!("{text}"));
            Ok(())
        }
        "timers" => (0..n).try_for_each(|at| ctx.register_timer(Event, Timestamp(at))),
        "repeat" => say(text.repeat(n as usize)),
        "unlisted" => UNLISTED.set(ctx, 1),
        harm => {
            // Whatever a failing record did before it failed must be undone.
            VALUE.set(ctx, "spoilt".into())?;
            LIST.extend(ctx, (0..300).map(|_| "spoilt".into()))?;
            ctx.register_timer(Event, Timestamp(0))?;
            say(LIST.get(ctx)?.concat())?;
            misbehave(ctx, harm)
        }
    }
}

fn misbehave(ctx: &Context, harm: &str) -> Result<()> {
    let mut hoard = Vec::new();
    loop {
        match harm {
            "fail" => bail!("it was told to fail"),
            "panic" => panic!("it was told to panic"),
            "trap" => std::process::abort(),
            "recurse" => bail!("{}", recurse(0)),
            "spin" => drop(black_box(0)),
            "grow" => hoard.push(black_box(vec![1_u8; 1 << 20])),
            "flood-state" => LIST.push(ctx, "x".repeat(1000))?,
            "flood-timers" => ctx.register_timer(Event, Timestamp(IN_GLOBAL.fetch_add(1, Relaxed).into()))?,
            "flood-output" => ctx.emit(Answer { key: "", answer: "x".repeat(1000) })?,
            unknown => bail!("unknown op {unknown}"),
        }
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

fn on_timer(ctx: &Context, timer: Timer) -> Result<()> {
    ctx.emit(Answer { key: ctx.key(), answer: format!("timer {}", timer.time.millis()) })?;
    let script = ON_TIMER.get(ctx)?.unwrap_or_default();
    let Some((offset, op)) = script.split_once(' ') else { return Ok(()) };
    process(ctx, Command { op, n: Some(timer.time.millis() + offset.parse::<i64>()?), text: None })
}

weir_sdk::operator! {
    inputs: { commands: process },
    outputs: { answers: Answer<'_> },
    states: [VALUE, LIST, MAP, JOINED, MEAN, ON_TIMER],
    on_timer: on_timer,
}
