//! Joins each auction with its seller, whichever of the two comes first.

use weir_sdk::{Context, ListState, Result, Row, ValueState};

#[derive(Row)]
struct Person {
    name: String,
    city: String,
    state: String,
}

#[derive(Row)]
struct Auction {
    id: i64,
}

#[derive(Row)]
struct Suggestion<'a> {
    name: &'a str,
    city: &'a str,
    state: &'a str,
    auction: i64,
}

const SELLER: ValueState<Person> = ValueState::new("seller");
const WAITING: ListState<i64> = ListState::new("waiting");

fn on_person(ctx: &Context, person: Person) -> Result<()> {
    WAITING.take(ctx)?.into_iter().try_for_each(|auction| suggest(ctx, &person, auction))?;
    SELLER.set(ctx, person)
}

fn on_auction(ctx: &Context, auction: Auction) -> Result<()> {
    match SELLER.get(ctx)? {
        Some(seller) => suggest(ctx, &seller, auction.id),
        None => WAITING.push(ctx, auction.id),
    }
}

fn suggest(ctx: &Context, Person { name, city, state }: &Person, auction: i64) -> Result<()> {
    ctx.emit(Suggestion { name, city, state, auction })
}

weir_sdk::operator! {
    inputs: { people: on_person, auctions: on_auction },
    outputs: { suggestions: Suggestion<'_> },
    states: [SELLER, WAITING],
}
