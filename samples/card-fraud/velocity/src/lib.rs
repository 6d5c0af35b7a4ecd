//! The second stage: judges each charge by its card's count and exact sum over the 24 hours up to it.

use std::time::Duration;

use weir_sdk::{Context, Decimal, MapState, Result, Row, Timestamp, Ttl};

const DAY: Duration = Duration::from_hours(24);

#[derive(Row)]
struct Charge<'a> {
    id: &'a str,
    amount: Decimal,
}

#[derive(Row)]
struct Rule {
    rule: String,
    max_count: Option<i64>,
    max_sum: Option<Decimal>,
}

#[derive(Row, Default)]
struct Usage {
    count: i64,
    sum: Decimal,
}

#[derive(Row)]
struct Alert<'a> {
    rule: &'a str,
    card: &'a str,
    id: &'a str,
    count: i64,
    sum: Decimal,
}

/// An entry lives at least a day of event time, so the TTL is all the clean-up that is needed.
const RECENT: MapState<Timestamp, Usage> = MapState::new("recent").with_ttl(Ttl::new(DAY).on_event_time());
const RULES: MapState<String, Rule> = MapState::broadcast("rules");

fn on_rule(ctx: &Context, rule: Rule) -> Result<()> {
    RULES.put(ctx, &rule.rule.clone(), rule)
}

fn on_charge(ctx: &Context, charge: Charge) -> Result<()> {
    let time = ctx.time()?;
    let at_once = RECENT.get(ctx, &time)?.unwrap_or_default();
    RECENT.put(ctx, &time, Usage { count: at_once.count + 1, sum: at_once.sum + charge.amount })?;

    let Usage { mut count, mut sum } = Usage::default();
    for entry in RECENT.iter_after(ctx, &(time - DAY))? {
        let (when, usage) = entry?;
        if when > time {
            break;
        }
        (count, sum) = (count + usage.count, sum + usage.sum);
    }
    for entry in RULES.iter(ctx)? {
        let (name, rule) = entry?;
        if rule.max_count.is_some_and(|most| count > most) || rule.max_sum.is_some_and(|most| sum > most) {
            ctx.emit(Alert { rule: &name, card: ctx.key(), id: charge.id, count, sum })?;
        }
    }
    Ok(())
}

weir_sdk::operator! {
    inputs: { charges: on_charge },
    broadcast: { rules: on_rule },
    outputs: { alerts: Alert<'_> },
    states: [RECENT, RULES],
}
