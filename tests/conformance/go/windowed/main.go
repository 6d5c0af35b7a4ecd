// Sums up each window's readings with every kind of state that sessions can merge.
package main

import (
	"slices"

	"weir"
)

type Reading struct{ N int64 }

type Summary struct {
	Key           string
	Start, End    weir.Timestamp
	Highest, Mean *int64
	Count         int
}

type Mean struct{ Sum, Count int64 }

func (m Mean) add(n int64) Mean      { return m.merge(Mean{n, 1}) }
func (m Mean) merge(other Mean) Mean { return Mean{m.Sum + other.Sum, m.Count + other.Count} }

var (
	highest   = weir.NewReducing("highest", func(one, other int64) int64 { return max(one, other) })
	mean      = weir.NewAggregating("mean", Mean.add, Mean.merge)
	seen      = weir.NewList[int64]("seen")
	summaries = weir.NewOutput[Summary]("summaries")
)

func process(ctx *weir.Context, reading Reading) error {
	highest.Add(ctx, reading.N)
	mean.Add(ctx, reading.N)
	seen.Append(ctx, reading.N)
	return nil
}

func onWindow(ctx *weir.Context, window weir.Window) error {
	summary := Summary{Key: ctx.Key(), Start: window.Start, End: window.End, Count: len(slices.Collect(seen.All(ctx)))}
	if n, isPresent := highest.Get(ctx); isPresent {
		summary.Highest = &n
	}
	if all, isPresent := mean.Get(ctx); isPresent {
		n := all.Sum / all.Count
		summary.Mean = &n
	}
	summaries.Emit(ctx, summary)
	return nil
}

func init() {
	weir.Input("readings", process)
	weir.OnWindow(onWindow)
}

func main() {}
