//! Reports a person who registered and opened an auction in the same window.

use weir_sdk::{Context, Result, Row, ValueState, Window};

#[derive(Row)]
struct Person {
    name: String,
}

#[derive(Row)]
struct Auction {}

#[derive(Row)]
struct NewSeller {
    start: i64,
    id: i64,
    name: String,
}

const NAME: ValueState<String> = ValueState::new("name");
const IS_SELLING: ValueState<bool> = ValueState::new("is-selling");

fn on_person(ctx: &Context, person: Person) -> Result<()> {
    NAME.set(ctx, person.name)
}

fn on_auction(ctx: &Context, _: Auction) -> Result<()> {
    IS_SELLING.set(ctx, true)
}

fn on_window(ctx: &Context, window: Window) -> Result<()> {
    let (Some(name), Some(true)) = (NAME.get(ctx)?, IS_SELLING.get(ctx)?) else { return Ok(()) };
    ctx.emit(NewSeller { start: window.start.millis(), id: ctx.key().parse()?, name })
}

weir_sdk::operator! {
    inputs: { people: on_person, auctions: on_auction },
    outputs: { sellers: NewSeller },
    states: [NAME, IS_SELLING],
    on_window: on_window,
}
