//! Picks out the people who register, and the sellers of auctions.

use weir_sdk::{Context, Result, Row};

#[derive(Row)]
struct Event<'a> {
    #[row(name = "person.id")]
    person: Option<i64>,
    #[row(name = "person.name")]
    name: Option<&'a str>,
    #[row(name = "auction.seller")]
    seller: Option<i64>,
}

#[derive(Row)]
struct Person<'a> {
    id: i64,
    name: &'a str,
}

#[derive(Row)]
struct Auction {
    seller: i64,
}

fn process(ctx: &Context, event: Event<'_>) -> Result<()> {
    match event {
        Event { person: Some(id), name: Some(name), .. } => ctx.emit(Person { id, name }),
        Event { seller: Some(seller), .. } => ctx.emit(Auction { seller }),
        _ => Ok(()),
    }
}

weir_sdk::operator! {
    inputs: { events: process },
    outputs: { people: Person<'_>, auctions: Auction },
}
