// The running balance of each account, in value state.
package main

import "weir"

type Txn struct {
	Amount int64
}

type Update struct {
	Account string
	Balance int64
}

var (
	balance  = weir.NewValue[int64]("balance")
	balances = weir.NewOutput[Update]("balances")
)

func process(ctx *weir.Context, txn Txn) error {
	before, _ := balance.Get(ctx)
	after := weir.Add(before, txn.Amount)
	balance.Set(ctx, after)
	balances.Emit(ctx, Update{Account: ctx.Key(), Balance: after})
	return nil
}

func init() { weir.Input("txns", process) }

func main() {}
