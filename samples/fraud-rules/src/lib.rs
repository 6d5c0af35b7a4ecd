//! Judges each transaction against rules that arrive on a broadcast input. A rule replaces any other of its name.

use weir_sdk::{Context, MapState, Result, Row};

#[derive(Row)]
struct Rule<'a> {
    rule: &'a str,
    merchant: &'a str,
    limit: i64,
}

#[derive(Row)]
struct Txn<'a> {
    id: i64,
    merchant: &'a str,
    amount: i64,
}

#[derive(Row)]
struct Alert<'a> {
    rule: &'a str,
    account: &'a str,
    id: i64,
}

/// Limits by merchant and then by rule, so that a transaction reads only its own merchant's.
const LIMITS: MapState<String, i64> = MapState::broadcast("limits");
const MERCHANT_OF: MapState<String, String> = MapState::broadcast("merchants");

fn limit_key(merchant: &str, rule: &str) -> String {
    [merchant, "\0", rule].concat()
}

fn on_rule(ctx: &Context, rule: Rule) -> Result<()> {
    if let Some(old_merchant) = MERCHANT_OF.get(ctx, rule.rule)? {
        LIMITS.remove(ctx, &limit_key(&old_merchant, rule.rule))?;
    }
    MERCHANT_OF.put(ctx, rule.rule, rule.merchant.to_owned())?;
    LIMITS.put(ctx, &limit_key(rule.merchant, rule.rule), rule.limit)
}

fn on_txn(ctx: &Context, txn: Txn) -> Result<()> {
    let prefix = limit_key(txn.merchant, "");
    for entry in LIMITS.iter_after(ctx, txn.merchant)? {
        let (key, limit) = entry?;
        let Some(rule) = key.strip_prefix(&prefix) else { break };
        if txn.amount > limit {
            ctx.emit(Alert { rule, account: ctx.key(), id: txn.id })?;
        }
    }
    Ok(())
}

weir_sdk::operator! {
    inputs: { txns: on_txn },
    broadcast: { rules: on_rule },
    outputs: { alerts: Alert<'_> },
    states: [LIMITS, MERCHANT_OF],
}
