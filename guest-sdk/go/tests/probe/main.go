// Does what each command says, for tests/test_sdk_go.py.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/google/uuid"

	"weir"
)

type Command struct {
	Op   string
	N    int
	Text string
}

type Answer struct{ Text string }

var (
	note    = weir.NewValue[string]("note")
	blob    = weir.NewValue[[]byte]("blob")
	price   = weir.NewValue[json.Number]("price")
	squares = weir.NewMap[int, int]("squares")
	answers = weir.NewOutput[Answer]("answers")
)

// How many records this instance has handled, which shows whether the host has had to replace it.
var handled int

func answer(ctx *weir.Context, value any) { answers.Emit(ctx, Answer{fmt.Sprint(value)}) }

func pick(position int) int { return []int{1, 2}[position] }

// churn makes garbage between calls of the host that return lists, so that collections start at every point.
func churn(ctx *weir.Context, size int) error {
	text := strings.Repeat("x", size)
	note.Set(ctx, text)
	squares.Put(ctx, size%7, size)
	read, _ := note.Get(ctx)
	if n, _ := squares.Get(ctx, size%7); read != text || n != size {
		return errors.New("what was read differs from what was written")
	}
	return nil
}

func process(ctx *weir.Context, command Command) error {
	handled++
	switch n, text := command.N, command.Text; command.Op {
	case "add":
		answer(ctx, weir.Add(n, n))
	case "index":
		answer(ctx, "spoilt")
		answer(ctx, pick(n))
	case "fail":
		return fmt.Errorf("wrapped: %w", errors.New("bad \xff byte"))
	case "store-junk":
		note.Set(ctx, "\xff")
	case "emit-junk":
		answer(ctx, "\xff")
	case "price":
		price.Set(ctx, json.Number(text))
	case "timer":
		ctx.RegisterTimer(weir.EventTime, 0)
	case "time":
		answer(ctx, ctx.Time())
	case "declare":
		weir.NewValue[int]("late")
	case "recover":
		defer func() { answer(ctx, recover()) }()
		note.Set(ctx, "\xff")
	case "swap":
		old, _ := note.Get(ctx)
		note.Set(ctx, text)
		answer(ctx, old)
	case "mutate":
		data := []byte(text)
		blob.Set(ctx, data)
		clear(data)
		data, _ = blob.Get(ctx)
		clear(data)
		data, _ = blob.Get(ctx)
		answer(ctx, bytes.Equal(data, []byte(text)))
	case "after":
		for key := -2; key <= 2; key++ {
			squares.Put(ctx, key, key*key)
		}
		for key, square := range squares.After(ctx, n) {
			squares.Delete(ctx, key)
			answer(ctx, square)
		}
	case "goroutine":
		doubled := make(chan int)
		go func() { doubled <- 2 * n }()
		answer(ctx, <-doubled)
	case "saturate":
		answer(ctx, weir.Timestamp(n).Add(time.Hour).Add(-2*time.Hour))
	case "churn":
		return churn(ctx, n)
	case "hoard":
		for range n {
			if err := churn(ctx, 1<<20); err != nil {
				return err
			}
		}
	case "handled":
		answer(ctx, handled)
	case "clock":
		answer(ctx, time.Now().Unix())
	case "random":
		answer(ctx, rand.Int64())
		answer(ctx, uuid.New())
	case "print":
		fmt.Println("first", 1)
		weir.Logf(weir.Error, "second")
		log.Print("third")
		fmt.Print("fourth, unfinished")
	}
	return nil
}

func init() { weir.Input("commands", process) }

func main() {}
