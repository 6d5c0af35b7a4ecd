//! Runs the balance sample inside another program, with no job, source or sink.
//!
//! ```sh
//! cargo run --example embed -- samples/balance/operator.wasm
//! ```

use anyhow::Context;
use weir_operator::records::{Column, JsonEncoder};
use weir_operator::state::{Backend, Store, Task};
use weir_operator::{Batch, Limits, Operator, Runtime, Settings, system_clock};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let path = std::env::args().nth(1).context("name the balance sample's component")?;
    let component = Runtime::new(None)?.load(std::fs::read(path)?, Limits::default()).await?;
    let blueprint = component.configure(Settings::default()).map_err(anyhow::Error::msg)?;
    let store = Store::open(blueprint.states().to_vec(), &Backend::heap(None), Task::ONLY)?;
    let mut operator = Operator::start(&blueprint, store, system_clock());

    // The descriptor says which fields to pass. This operator reads one, `amount`.
    let (accounts, amounts) = (Column::from_texts(["ada", "bob", "ada"]), Column::from_ints([100, 40, -25]));
    let mut batch = Batch {
        input: 0,
        columns: vec![&amounts],
        keys: Some(&accounts),
        times: &[],
        watermarks: &[],
        rows: &[0, 1, 2],
    };

    let (encoder, mut lines) = (JsonEncoder::new(&component.descriptor().outputs[0].fields), Vec::new());
    while let Some(effects) = operator.process(&mut batch).await? {
        if let Some(rejected) = effects.rejected {
            anyhow::bail!("row {}: {}", rejected.row, rejected.cause);
        }
        effects.emitted.iter().for_each(|emitted| encoder.encode(&emitted.table, &mut lines));
    }
    print!("{}", String::from_utf8(lines)?);
    Ok(())
}
