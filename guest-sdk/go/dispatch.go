package weir

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"

	abi "weir/internal/abi/runtime"
	"weir/internal/abi/types"
	"weir/internal/codec"
	handler "weir/internal/wit/export_weir_operator_handler"
	wit "weir/internal/wit/weir_operator_types"
	_ "weir/internal/wit/wit_exports"
)

const mostFrames = 32

// Whether the host has called the operator, after which nothing more can be declared.
var isRunning bool

// From the host's calls, a batch at a time, to the operator's functions, a row at a time.
func init() {
	handler.Describe = describe
	handler.Process = process
	handler.OnKeys = onKeys
	handler.Merge = merge
	handler.Check = check
	handler.OnTimers = func(domain wit.TimeDomain, rows uint32) handler.Outcome {
		if operator.onTimer == nil {
			rows = 0
		}
		return eachRow(rows, func(ctx *Context) error {
			return operator.onTimer(ctx, Timer{Time: ctx.Time(), Domain: TimeDomain(domain)})
		})
	}
	handler.OnWindows = func(rows uint32) handler.Outcome {
		return eachRow(rows, func(ctx *Context) error { return operator.onWindow(ctx, ctx.Window()) })
	}
	handler.OnRestore = func() handler.Outcome { return runHook(operator.onRestore) }
	handler.OnFinish = func() handler.Outcome { return runHook(operator.onFinish) }
}

func process(input uint32, records wit.Table, slots []byte) handler.Outcome {
	columns, function := keepColumns(records, &slots), operator.inputs[input].process
	return eachRow(records.Rows, func(ctx *Context) error {
		ctx.slot = noSlot
		if len(slots) > 0 {
			ctx.slot = binary.LittleEndian.Uint32(slots[4*ctx.row:])
		}
		return function(ctx, columns, ctx.row)
	})
}

func onKeys(input uint32, cause wit.Table, rows uint32) handler.Outcome {
	columns, function := keepColumns(cause), operator.inputs[input].visit
	return eachRow(rows, func(ctx *Context) error {
		if function == nil {
			return errors.New("keys are to be visited, but the input has no visit function")
		}
		return function(ctx, columns, 0)
	})
}

func runHook(hook func(*Context) error) handler.Outcome {
	return eachRow(1, func(ctx *Context) error {
		if ctx.slot = noSlot; hook == nil {
			return nil
		}
		return hook(ctx)
	})
}

func merge(state uint32, target, source []byte) types.Result[[]byte, wit.Failure] {
	abi.Keep(&target, &source)
	message, hasFailed := attempt(func() error {
		target = operator.states[state].merge(target, source)
		return nil
	})
	if hasFailed {
		return types.Err[[]byte](wit.Failure{Message: message})
	}
	return types.Ok[[]byte, wit.Failure](target)
}

func check(state uint32, value []byte) handler.Outcome {
	if err := operator.states[state].tryDecoding(kept(value)); err != nil {
		return types.Err[types.Unit](wit.Failure{Message: err.Error()})
	}
	return types.Ok[types.Unit, wit.Failure](types.Unit{})
}

// keepColumns keeps a table, and the other lists that came with it.
func keepColumns(table wit.Table, lists ...*[]byte) []codec.Column {
	columns := make([]codec.Column, len(table.Columns))
	for at, column := range table.Columns {
		columns[at] = codec.Column(column)
		lists = append(lists, &columns[at].Present, &columns[at].Ends, &columns[at].Data)
	}
	abi.Keep(lists...)
	return columns
}

// eachRow handles the rows of a call. Each starts out in the slot of its own number.
func eachRow(rows uint32, handle func(*Context) error) handler.Outcome {
	ctx := &Context{}
	resetState()
	resetOutputs()
	message, hasFailed := attempt(func() error {
		for ; ctx.row < rows; ctx.row++ {
			ctx.slot = ctx.row
			if err := handle(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if hasFailed {
		return types.Err[types.Unit](wit.Failure{Row: types.Some(ctx.row), Message: message})
	}
	applyChanges()
	flushOutputs()
	return types.Ok[types.Unit, wit.Failure](types.Unit{})
}

// attempt runs the operator's code, and gives the message of its error or panic.
func attempt(run func() error) (message string, hasFailed bool) {
	isRunning = true
	defer func() {
		if cause := recover(); cause != nil {
			message, hasFailed = validText(fmt.Sprint("panic: ", cause, operatorFrames())), true
		}
	}()
	if err := run(); err != nil {
		return validText(err.Error()), true
	}
	return "", false
}

// operatorFrames gives the current stack, without the frames of the runtime and the SDK.
func operatorFrames() string {
	var stack strings.Builder
	counters := make([]uintptr, mostFrames)
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters)])
	for hasMore := true; hasMore; {
		var frame runtime.Frame
		frame, hasMore = frames.Next()
		root, _, isQualified := strings.Cut(strings.ReplaceAll(frame.Function, "/", "."), ".")
		if isQualified && root != "runtime" && root != "internal" && !strings.HasPrefix(frame.File, "weir@") {
			fmt.Fprintf(&stack, "\n    at %s (%s:%d)", frame.Function, frame.File, frame.Line)
		}
	}
	return stack.String()
}
