// Each account's bursts of activity, with value state and a timer that every transaction moves.
//
// It expects each account's transactions in time order. Session windows do not.
package main

import (
	"time"

	"weir"
)

const gap = 30 * time.Second

type Txn struct {
	Amount int64
}

type Session struct {
	Start, End   weir.Timestamp
	Count, Total int64
}

type Closed struct {
	Account                  string
	Start, End, Count, Total int64
}

var (
	session  = weir.NewValue[Session]("session")
	sessions = weir.NewOutput[Closed]("sessions")
)

func process(ctx *weir.Context, txn Txn) error {
	at := ctx.Time()
	next := Session{Start: at, End: at, Count: 1, Total: txn.Amount}
	if open, isOpen := session.Get(ctx); isOpen {
		ctx.DeleteTimer(weir.EventTime, open.End.Add(gap))
		// The watermark trails the records, so the gap may be over before its timer has fired.
		if at > open.End.Add(gap) {
			closeSession(ctx, open)
		} else {
			next = Session{Start: open.Start, End: at, Count: open.Count + 1, Total: weir.Add(open.Total, txn.Amount)}
		}
	}
	session.Set(ctx, next)
	ctx.RegisterTimer(weir.EventTime, at.Add(gap))
	return nil
}

func onTimer(ctx *weir.Context, _ weir.Timer) error {
	if open, isOpen := session.Get(ctx); isOpen {
		closeSession(ctx, open)
	}
	session.Clear(ctx)
	return nil
}

func closeSession(ctx *weir.Context, s Session) {
	sessions.Emit(ctx, Closed{ctx.Key(), int64(s.Start), int64(s.End), s.Count, s.Total})
}

func init() {
	weir.Input("txns", process)
	weir.OnTimer(onTimer)
}

func main() {}
