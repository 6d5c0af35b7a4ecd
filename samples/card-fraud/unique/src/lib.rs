//! The first stage: passes on the first charge with each id, and remembers an id for a day of event time.

use std::time::Duration;

use weir_sdk::{Context, Decimal, Result, Row, Ttl, ValueState};

#[derive(Row)]
struct Charge<'a> {
    id: &'a str,
    card: &'a str,
    amount: Decimal,
}

const SEEN: ValueState<bool> = ValueState::new("seen").with_ttl(Ttl::new(Duration::from_hours(24)).on_event_time());

fn process(ctx: &Context, charge: Charge) -> Result<()> {
    if SEEN.get(ctx)?.is_none() {
        SEEN.set(ctx, true)?;
        ctx.emit(charge)?;
    }
    Ok(())
}

weir_sdk::operator! {
    inputs: { charges: process },
    outputs: { unique: Charge<'_> },
    states: [SEEN],
}
