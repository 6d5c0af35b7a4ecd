//! Picks out the people of Oregon, Idaho and California, and the auctions of category 10.

use weir_sdk::{Context, Result, Row};

#[derive(Row)]
struct Event<'a> {
    #[row(name = "person.id")]
    person: Option<i64>,
    #[row(name = "person.name")]
    name: Option<&'a str>,
    #[row(name = "person.city")]
    city: Option<&'a str>,
    #[row(name = "person.state")]
    state: Option<&'a str>,
    #[row(name = "auction.id")]
    auction: Option<i64>,
    #[row(name = "auction.seller")]
    seller: Option<i64>,
    #[row(name = "auction.category")]
    category: Option<i64>,
}

#[derive(Row)]
struct Person<'a> {
    id: i64,
    name: &'a str,
    city: &'a str,
    state: &'a str,
}

#[derive(Row)]
struct Auction {
    id: i64,
    seller: i64,
}

fn process(ctx: &Context, event: Event<'_>) -> Result<()> {
    match event {
        Event {
            person: Some(id),
            name: Some(name),
            city: Some(city),
            state: Some(state @ ("OR" | "ID" | "CA")),
            ..
        } => ctx.emit(Person { id, name, city, state }),
        Event { auction: Some(id), seller: Some(seller), category: Some(10), .. } => ctx.emit(Auction { id, seller }),
        _ => Ok(()),
    }
}

weir_sdk::operator! {
    inputs: { events: process },
    outputs: { people: Person<'_>, auctions: Auction },
}
