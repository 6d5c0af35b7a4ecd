// Package weir is for writing weir operators in Go. `weir build` turns a main package into a component.
//
// An operator is a plain function of one record. Declare its states and outputs as package-level variables, and its
// functions in init. main is never called.
//
//	type Txn struct{ Amount int64 }
//
//	var spend = weir.NewValue[int64]("spend")
//
//	func init() {
//		weir.Input("txns", func(ctx *weir.Context, txn Txn) error {
//			before, _ := spend.Get(ctx)
//			spend.Set(ctx, weir.Add(before, txn.Amount))
//			return nil
//		})
//	}
//
// Keep nothing else in variables: the host may replace the instance between any two batches.
//
// # Rows
//
// A row is a struct of scalars: bool, int, int64, float64, string, []byte, [Timestamp], json.Number for an exact
// decimal, and json.RawMessage. A pointer to one may be absent. State holds a row or a scalar.
//
// A field is named in snake case. The tag `weir:"user.id"` gives it another name or a path, `weir:",payload"` makes it
// the whole record, and `weir:"-"` leaves it out.
//
// # Failures
//
// A returned error or a panic fails the record, and the host undoes all that the record did. The SDK itself panics
// when it is misused, as with keyed state where there is no key, so that no such mistake can go unchecked.
package weir
