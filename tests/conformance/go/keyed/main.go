// Does what each command says, and emits what it reads.
package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"weir"
)

type Command struct {
	Op   string
	N    *int64
	Text *string
}

type Answer struct {
	Key  string
	N    *int64
	Text *string
}

// Sample has a field of every type. It is read, stored and emitted.
type Sample struct {
	Flag  bool
	Count int64
	Ratio *float64
	Price json.Number
	Name  *string `weir:"user.name"`
	Blob  []byte
	At    weir.Timestamp
	Extra *json.RawMessage
}

type Line struct {
	Text string `weir:",payload"`
}

type Rule struct {
	Name  string
	Limit int64
}

type Mean struct{ Sum, Count int64 }

func (m Mean) add(n int64) Mean      { return m.merge(Mean{n, 1}) }
func (m Mean) merge(other Mean) Mean { return Mean{m.Sum + other.Sum, m.Count + other.Count} }

var (
	value   = weir.NewValue[string]("value")
	total   = weir.NewValue[int64]("total")
	sample  = weir.NewValue[Sample]("sample")
	list    = weir.NewList[string]("list")
	entries = weir.NewMap[int64, string]("map")
	joined  = weir.NewReducing("joined", func(soFar, more string) string { return soFar + more })
	mean    = weir.NewAggregating("mean", Mean.add, Mean.merge)
	recent  = weir.NewValue[string]("recent", weir.TTL{Lifetime: 10 * time.Second, RefreshOnRead: true})
	tags    = weir.NewMap[string, int64]("tags", weir.TTL{Lifetime: 10 * time.Second, RefreshOnRead: true})
	trail   = weir.NewList[int64]("trail", weir.TTL{Lifetime: 10 * time.Second, OnEventTime: true})
	rules   = weir.NewBroadcastMap[string, int64]("rules")
	buffer  = weir.NewSplitList[string]("buffer")
	shared  = weir.NewUnionList[string]("shared")

	answers = weir.NewOutput[Answer]("answers")
	echoes  = weir.NewOutput[Sample]("echoes")
	copies  = weir.NewOutput[Line]("copies")
)

func optional[T any](value T, isPresent bool) *T {
	if isPresent {
		return &value
	}
	return nil
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func answer(ctx *weir.Context, n *int64, text *string) { answers.Emit(ctx, Answer{ctx.Key(), n, text}) }

func answerBoth[N ~int | ~int64](ctx *weir.Context, n N, text string) {
	answer(ctx, optional(int64(n), true), &text)
}

func onCommand(ctx *weir.Context, command Command) error {
	switch n, text := orZero(command.N), orZero(command.Text); command.Op {
	case "set":
		value.Set(ctx, text)
	case "get":
		answer(ctx, nil, optional(value.Get(ctx)))
	case "add":
		before, _ := total.Get(ctx)
		after := weir.Add(before, n)
		total.Set(ctx, after)
		answer(ctx, &after, nil)
	case "push":
		list.Append(ctx, text)
	case "list":
		for at, element := range slices.Collect(list.All(ctx)) {
			answerBoth(ctx, at, element)
		}
	case "put":
		entries.Put(ctx, n, text)
	case "lookup":
		answer(ctx, &n, optional(entries.Get(ctx, n)))
	case "remove":
		entries.Delete(ctx, n)
	case "entries":
		var all string
		for key, value := range entries.All(ctx) {
			all += fmt.Sprintf("%d=%s;", key, value)
		}
		answer(ctx, nil, &all)
	case "empty":
		asNumber := map[bool]int{true: 1}
		answerBoth(ctx, asNumber[list.IsEmpty(ctx)], "list")
		answerBoth(ctx, asNumber[entries.IsEmpty(ctx)], "map")
	case "clear":
		value.Clear(ctx)
		list.Clear(ctx)
		entries.Clear(ctx)
	case "fill":
		for at := range n {
			list.Append(ctx, text)
			entries.Put(ctx, at, text)
		}
	case "measure":
		answerBoth(ctx, len(slices.Collect(list.All(ctx))), "elements")
		var sum int64
		for key := range entries.All(ctx) {
			sum += key
		}
		answerBoth(ctx, sum, "sum of keys")
	case "fold":
		joined.Add(ctx, text)
		mean.Add(ctx, n)
	case "folded":
		all, isPresent := mean.Get(ctx)
		answer(ctx, optional(all.Sum/max(all.Count, 1), isPresent), optional(joined.Get(ctx)))
	case "remember":
		recent.Set(ctx, text)
		tags.Put(ctx, text, n)
	case "recall":
		answer(ctx, optional(tags.Get(ctx, text)), optional(recent.Get(ctx)))
	case "mark":
		trail.Append(ctx, n)
	case "timer":
		ctx.RegisterTimer(weir.EventTime, weir.Timestamp(n))
	case "cancel":
		ctx.DeleteTimer(weir.EventTime, weir.Timestamp(n))
	case "alarm":
		ctx.RegisterTimer(weir.ProcessingTime, ctx.Now().Add(time.Duration(n)*time.Millisecond))
	case "times":
		answerBoth(ctx, ctx.Time(), "time")
		answer(ctx, (*int64)(optional(ctx.Watermark())), optional("watermark", true))
		answerBoth(ctx, ctx.Now(), "now")
	case "task":
		task, parallelism := ctx.Task()
		answerBoth(ctx, task, fmt.Sprint("of ", parallelism))
	case "config":
		answer(ctx, nil, optional(ctx.Config("greeting")))
		answer(ctx, nil, optional(ctx.Config("unset")))
	case "rule":
		answer(ctx, optional(rules.Get(ctx, text)), &text)
	case "buffer":
		buffer.Append(ctx, text)
		shared.Append(ctx, text)
	case "say":
		fmt.Println("printed", text)
		weir.Logf(weir.Warn, "logged %s", text)
	default:
		// What a failing record has done must be undone.
		value.Set(ctx, "spoilt")
		answer(ctx, nil, optional("spoilt", true))
		if command.Op == "crash" {
			panic("it was told to crash")
		}
		return fmt.Errorf("it was told to %s", command.Op)
	}
	return nil
}

// onSample emits the sample that the key stored before this one.
func onSample(ctx *weir.Context, latest Sample) error {
	if earlier, isPresent := sample.Get(ctx); isPresent {
		echoes.Emit(ctx, earlier)
	}
	sample.Set(ctx, latest)
	return nil
}

func onLine(ctx *weir.Context, line Line) error {
	copies.Emit(ctx, line)
	return nil
}

func onRule(ctx *weir.Context, rule Rule) error {
	rules.Put(ctx, rule.Name, rule.Limit)
	total.VisitKeys(ctx)
	return nil
}

func judgeKey(ctx *weir.Context, rule Rule) error {
	if n, isPresent := total.Get(ctx); isPresent && n > rule.Limit {
		answerBoth(ctx, n, rule.Name)
	}
	return nil
}

func onTimer(ctx *weir.Context, timer weir.Timer) error {
	names := map[weir.TimeDomain]string{weir.EventTime: "event", weir.ProcessingTime: "processing"}
	answerBoth(ctx, timer.Time, names[timer.Domain])
	return nil
}

func onRestore(ctx *weir.Context) error {
	weir.Logf(weir.Info, "restored with %d shared", len(slices.Collect(shared.All(ctx))))
	return nil
}

func onFinish(ctx *weir.Context) error {
	for text := range buffer.All(ctx) {
		answer(ctx, nil, &text)
	}
	buffer.Clear(ctx)
	return nil
}

func init() {
	weir.Input("commands", onCommand)
	weir.Input("samples", onSample)
	weir.Input("lines", onLine)
	weir.BroadcastInput("rules", onRule, judgeKey)
	weir.OnTimer(onTimer)
	weir.OnRestore(onRestore)
	weir.OnFinish(onFinish)
}

func main() {}
