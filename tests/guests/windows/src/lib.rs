//! Buffers and folds the numbers of each window, so that both their order and the order of merges show.

use weir_sdk::{Context, ListState, ReducingState, Result, Row, Window, bail};

#[derive(Row)]
struct Item {
    n: i64,
}

#[derive(Row)]
struct Closed<'a> {
    key: &'a str,
    start: i64,
    end: i64,
    items: String,
}

const BUFFERED: ListState<i64> = ListState::new("buffered");
const JOINED: ReducingState<String> = ReducingState::new("joined", |so_far, new| format!("{so_far},{new}"));

fn process(ctx: &Context, item: Item) -> Result<()> {
    BUFFERED.push(ctx, item.n)?;
    JOINED.add(ctx, item.n.to_string())?;
    if item.n < 0 {
        bail!("{} is negative", item.n);
    }
    Ok(())
}

fn on_window(ctx: &Context, window: Window) -> Result<()> {
    let items = BUFFERED.get(ctx)?.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
    assert_eq!(JOINED.get(ctx)?.as_ref(), Some(&items));
    ctx.emit(Closed { key: ctx.key(), start: window.start.millis(), end: window.end.millis(), items })
}

weir_sdk::operator! {
    inputs: { items: process },
    outputs: { closed: Closed<'_> },
    states: [BUFFERED, JOINED],
    on_window: on_window,
}
