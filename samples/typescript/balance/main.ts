// The running balance of each account, in value state.

import { input, output, t, valueState } from "weir";

const balanceState = valueState("balance", t.int);
const balances = output("balances", { account: t.text, balance: t.int });

input("txns", { amount: t.int }, (txn, ctx) => {
  const balance = (balanceState.get() ?? 0n) + txn.amount;
  balanceState.set(balance);
  balances.emit({ account: ctx.key, balance });
});
