package weir

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"

	abi "weir/internal/abi/runtime"
	"weir/internal/codec"
	call "weir/internal/wit/weir_operator_call"
)

const noSlot = math.MaxUint32

// Context is the current record, timer or window. Use it only until the function that was given it returns.
type Context struct {
	row, slot uint32
	// Each of the host's columns is fetched at its first use.
	keys                                string
	keyEnds, times, watermarks, windows []byte
}

type setting struct {
	value string
	isSet bool
}

var config = map[string]setting{}

// Key gives the key. One of several fields is a JSON array of their texts. It is empty where there is no key.
func (ctx *Context) Key() string {
	if ctx.slot == noSlot {
		return ""
	}
	if ctx.keyEnds == nil {
		keys := call.Keys()
		ctx.keys = string(keys.Data)
		ctx.keyEnds = kept(keys.Ends)
	}
	start, end := codec.Span(ctx.keyEnds, ctx.slot)
	return ctx.keys[start:end]
}

// Time gives the record's event time, the timer's time or the window's last millisecond. It panics where there is none.
func (ctx *Context) Time() Timestamp {
	time := timeAt(&ctx.times, call.Times, ctx.row)
	if time == noTime {
		panic(errors.New("there is no event time here; name the input's `time` field in the job file"))
	}
	return time
}

// Watermark gives the watermark, once there is one. A record whose time is at or before it is late.
func (ctx *Context) Watermark() (Timestamp, bool) {
	watermark := timeAt(&ctx.watermarks, call.Watermarks, ctx.row)
	return watermark, watermark != noTime
}

// Window gives the window that the record is being added to. It panics in an operator that has no [OnWindow].
func (ctx *Context) Window() Window {
	if operator.onWindow == nil || ctx.slot == noSlot {
		panic(errors.New("there is no window here"))
	}
	return Window{timeAt(&ctx.windows, call.Windows, 2*ctx.slot), timeAt(&ctx.windows, call.Windows, 2*ctx.slot+1)}
}

// Now gives the processing time. It stands still during a batch.
func (ctx *Context) Now() Timestamp { return Timestamp(call.Now()) }

// Task gives this task's number, from 0, and how many tasks run the operator.
func (ctx *Context) Task() (number, parallelism int) {
	task, tasks := call.Task()
	return int(task), int(tasks)
}

// Config gives a value from the operator's config table in the job file, if it is set.
func (ctx *Context) Config(name string) (string, bool) {
	known, isKnown := config[name]
	if !isKnown {
		value, isSet := call.Config(validText(name)).Get()
		known = setting{strings.Clone(value), isSet}
		abi.Keep()
		config[name] = known
	}
	return known.value, known.isSet
}

// RegisterTimer asks for [OnTimer] for this key once the domain's clock reaches time. Setting a timer twice sets it
// once.
func (ctx *Context) RegisterTimer(domain TimeDomain, time Timestamp) {
	ctx.changeTimer(changeRegisterTimer, domain, time)
}

// DeleteTimer removes a timer of this key, if it is there.
func (ctx *Context) DeleteTimer(domain TimeDomain, time Timestamp) {
	ctx.changeTimer(changeDeleteTimer, domain, time)
}

func (ctx *Context) changeTimer(code change, domain TimeDomain, time Timestamp) {
	if operator.onTimer == nil {
		panic(errors.New("a timer was set, but the operator has no weir.OnTimer"))
	}
	if ctx.slot == noSlot {
		panic(errors.New("a timer belongs to a key, but there is no key here"))
	}
	beginChange(code, uint32(domain), ctx.slot)
	changes = binary.LittleEndian.AppendUint64(changes, uint64(time))
}

func timeAt(column *[]byte, fetch func() []byte, position uint32) Timestamp {
	if *column == nil {
		*column = kept(fetch())
	}
	return Timestamp(binary.LittleEndian.Uint64((*column)[8*position:]))
}

// kept keeps the one list that the host has just returned.
func kept(list []byte) []byte {
	abi.Keep(&list)
	return list
}
