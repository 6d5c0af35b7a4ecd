//! Does what each command says, and emits what it reads.

#[path = "../../mean.rs"]
mod mean;

use std::time::Duration;

use mean::Mean;
use serde_json::Value;
use weir_sdk::TimeDomain::{Event, Processing};
use weir_sdk::{AggregatingState, Context, Decimal, Json, ListState, MapState, ReducingState, Result};
use weir_sdk::{Row, Timer, Timestamp, Ttl, ValueState, bail, log};

#[derive(Row)]
struct Command<'a> {
    op: &'a str,
    n: Option<i64>,
    text: Option<&'a str>,
}

#[derive(Row)]
struct Answer<'a> {
    key: &'a str,
    n: Option<i64>,
    text: Option<&'a str>,
}

/// A field of every type. It is read, stored and emitted.
#[derive(Row)]
struct Sample {
    flag: bool,
    count: i64,
    ratio: Option<f64>,
    price: Decimal,
    #[row(name = "user.name")]
    name: Option<String>,
    blob: Vec<u8>,
    at: Timestamp,
    extra: Option<Json<Value>>,
}

#[derive(Row)]
struct Line<'a> {
    #[row(payload)]
    text: &'a str,
}

#[derive(Row)]
struct Rule<'a> {
    name: &'a str,
    limit: i64,
}

const TEN_SECONDS: Ttl = Ttl::new(Duration::from_secs(10));

const VALUE: ValueState<String> = ValueState::new("value");
const TOTAL: ValueState<i64> = ValueState::new("total");
const SAMPLE: ValueState<Sample> = ValueState::new("sample");
const LIST: ListState<String> = ListState::new("list");
const MAP: MapState<i64, String> = MapState::new("map");
const JOINED: ReducingState<String> = ReducingState::new("joined", |so_far, new| so_far + &new);
const MEAN: AggregatingState<Mean> = AggregatingState::new("mean");
const RECENT: ValueState<String> = ValueState::new("recent").with_ttl(TEN_SECONDS.refresh_on_read());
const TAGS: MapState<String, i64> = MapState::new("tags").with_ttl(TEN_SECONDS.refresh_on_read());
const TRAIL: ListState<i64> = ListState::new("trail").with_ttl(TEN_SECONDS.on_event_time());
const RULES: MapState<String, i64> = MapState::broadcast("rules");
const BUFFER: ListState<String> = ListState::split("buffer");
const SHARED: ListState<String> = ListState::union("shared");

fn answer(ctx: &Context, n: Option<i64>, text: Option<&str>) -> Result<()> {
    ctx.emit(Answer { key: ctx.key(), n, text })
}

fn on_command(ctx: &Context, command: Command) -> Result<()> {
    let (n, text) = (command.n.unwrap_or(0), command.text.unwrap_or(""));
    match command.op {
        "set" => VALUE.set(ctx, text.into()),
        "get" => answer(ctx, None, VALUE.get(ctx)?.as_deref()),
        "add" => {
            let total = TOTAL.get(ctx)?.unwrap_or(0) + n;
            TOTAL.set(ctx, total)?;
            answer(ctx, Some(total), None)
        }
        "push" => LIST.push(ctx, text.into()),
        "list" => (0..).zip(LIST.iter(ctx)?).try_for_each(|(at, element)| answer(ctx, Some(at), Some(&element?))),
        "put" => MAP.put(ctx, &n, text.into()),
        "lookup" => answer(ctx, Some(n), MAP.get(ctx, &n)?.as_deref()),
        "remove" => MAP.remove(ctx, &n),
        "entries" => {
            let entries = MAP.iter(ctx)?.map(|entry| entry.map(|(key, value)| format!("{key}={value};")));
            answer(ctx, None, Some(&entries.collect::<Result<String>>()?))
        }
        "empty" => {
            answer(ctx, Some(LIST.is_empty(ctx)?.into()), Some("list"))?;
            answer(ctx, Some(MAP.is_empty(ctx)?.into()), Some("map"))
        }
        "clear" => VALUE.clear(ctx).and(LIST.clear(ctx)).and(MAP.clear(ctx)),
        "fill" => (0..n).try_for_each(|at| LIST.push(ctx, text.into()).and(MAP.put(ctx, &at, text.into()))),
        "measure" => {
            answer(ctx, Some(LIST.iter(ctx)?.count() as i64), Some("elements"))?;
            answer(ctx, Some(MAP.iter(ctx)?.map(|entry| Ok(entry?.0)).sum::<Result<_>>()?), Some("sum of keys"))
        }
        "fold" => JOINED.add(ctx, text.into()).and(MEAN.add(ctx, n)),
        "folded" => answer(ctx, MEAN.get(ctx)?, JOINED.get(ctx)?.as_deref()),
        "remember" => RECENT.set(ctx, text.into()).and(TAGS.put(ctx, text, n)),
        "recall" => answer(ctx, TAGS.get(ctx, text)?, RECENT.get(ctx)?.as_deref()),
        "mark" => TRAIL.push(ctx, n),
        "timer" => ctx.register_timer(Event, Timestamp(n)),
        "cancel" => ctx.delete_timer(Event, Timestamp(n)),
        "alarm" => ctx.register_timer(Processing, Timestamp(ctx.now().millis() + n)),
        "times" => {
            answer(ctx, Some(ctx.time()?.millis()), Some("time"))?;
            answer(ctx, ctx.watermark().map(Timestamp::millis), Some("watermark"))?;
            answer(ctx, Some(ctx.now().millis()), Some("now"))
        }
        "task" => answer(ctx, Some(ctx.task().into()), Some(&format!("of {}", ctx.parallelism()))),
        "config" => {
            answer(ctx, None, ctx.config::<String>("greeting")?.as_deref())?;
            answer(ctx, None, ctx.config::<String>("unset")?.as_deref())
        }
        "rule" => answer(ctx, RULES.get(ctx, text)?, Some(text)),
        "buffer" => BUFFER.push(ctx, text.into()).and(SHARED.push(ctx, text.into())),
        "say" => {
            // Languages that can print use that for this line.
            log::info!("printed {text}");
            log::warn!("logged {text}");
            Ok(())
        }
        harm => {
            // What a failing record has done must be undone.
            VALUE.set(ctx, "spoilt".into())?;
            answer(ctx, None, Some("spoilt"))?;
            assert!(harm != "crash", "it was told to crash");
            bail!("it was told to {harm}")
        }
    }
}

/// Emits the sample that the key stored before this one.
fn on_sample(ctx: &Context, sample: Sample) -> Result<()> {
    SAMPLE.get(ctx)?.map_or(Ok(()), |earlier| ctx.emit(earlier))?;
    SAMPLE.set(ctx, sample)
}

fn on_line(ctx: &Context, line: Line) -> Result<()> {
    ctx.emit(line)
}

fn on_rule(ctx: &Context, rule: Rule) -> Result<()> {
    RULES.put(ctx, rule.name, rule.limit)?;
    ctx.visit_keys(&TOTAL)
}

fn judge_key(ctx: &Context, rule: Rule) -> Result<()> {
    match TOTAL.get(ctx)? {
        Some(total) if total > rule.limit => answer(ctx, Some(total), Some(rule.name)),
        _ => Ok(()),
    }
}

fn on_timer(ctx: &Context, timer: Timer) -> Result<()> {
    answer(ctx, Some(timer.time.millis()), Some(if timer.domain == Event { "event" } else { "processing" }))
}

fn on_restore(ctx: &Context) -> Result<()> {
    log::info!("restored with {} shared", SHARED.get(ctx)?.len());
    Ok(())
}

fn on_finish(ctx: &Context) -> Result<()> {
    BUFFER.take(ctx)?.iter().try_for_each(|text| answer(ctx, None, Some(text)))
}

weir_sdk::operator! {
    inputs: { commands: on_command, samples: on_sample, lines: on_line },
    broadcast: { rules: on_rule => judge_key },
    outputs: { answers: Answer<'_>, echoes: Sample, copies: Line<'_> },
    states: [VALUE, TOTAL, SAMPLE, LIST, MAP, JOINED, MEAN, RECENT, TAGS, TRAIL, RULES, BUFFER, SHARED],
    on_timer: on_timer,
    on_restore: on_restore,
    on_finish: on_finish,
}
