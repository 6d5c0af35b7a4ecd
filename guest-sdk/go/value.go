package weir

import (
	"bytes"
	"unsafe"

	"weir/internal/codec"
	plain "weir/internal/wit/weir_operator_state"
	wit "weir/internal/wit/weir_operator_types"
)

// Value is one value for each key.
type Value[T any] struct{ state }

// NewValue declares value state, with at most one TTL.
func NewValue[T any](name string, ttl ...TTL) *Value[T] {
	v := &Value[T]{}
	declareState[T](&v.state, name, ttl, wit.MakeStateKindValue)
	return v
}

// Get gives a copy of the value, or the zero value and false.
func (v *Value[T]) Get(ctx *Context) (value T, isPresent bool) {
	isPresent = v.get(ctx, unsafe.Pointer(&value))
	return value, isPresent
}

// Set replaces the value.
func (v *Value[T]) Set(ctx *Context, value T) { v.set(ctx, unsafe.Pointer(&value)) }

// Aggregating is, for each key, an accumulator A of the inputs that were added.
type Aggregating[A, Input any] struct {
	state
	add func(A, Input) A
}

// NewAggregating declares aggregating state, with at most one TTL. The accumulator starts as its zero value. add folds
// in an input, and merge another accumulator, as two session windows become one.
func NewAggregating[A, Input any](
	name string, add func(A, Input) A, merge func(A, A) A, ttl ...TTL,
) *Aggregating[A, Input] {
	a := &Aggregating[A, Input]{add: add}
	declareState[A](&a.state, name, ttl, wit.MakeStateKindAggregating)
	a.merge = mergeWith(&a.state, merge)
	return a
}

// Add folds in an input.
func (a *Aggregating[A, Input]) Add(ctx *Context, input Input) {
	accumulator, _ := a.Get(ctx)
	accumulator = a.add(accumulator, input)
	a.set(ctx, unsafe.Pointer(&accumulator))
}

// Get gives a copy of the accumulator, and whether any input was added.
func (a *Aggregating[A, Input]) Get(ctx *Context) (accumulator A, isPresent bool) {
	isPresent = a.get(ctx, unsafe.Pointer(&accumulator))
	return accumulator, isPresent
}

// Reducing is, for each key, what a function makes of all the values that were added.
type Reducing[T any] struct {
	state
	reduce func(T, T) T
}

// NewReducing declares reducing state, with at most one TTL. reduce takes the value so far, and then the new one.
func NewReducing[T any](name string, reduce func(T, T) T, ttl ...TTL) *Reducing[T] {
	r := &Reducing[T]{reduce: reduce}
	declareState[T](&r.state, name, ttl, wit.MakeStateKindReducing)
	r.merge = mergeWith(&r.state, reduce)
	return r
}

// Add folds in a value. The first is kept as it is.
func (r *Reducing[T]) Add(ctx *Context, value T) {
	if soFar, isPresent := r.Get(ctx); isPresent {
		value = r.reduce(soFar, value)
	}
	r.set(ctx, unsafe.Pointer(&value))
}

// Get gives a copy of the value so far, and whether any was added.
func (r *Reducing[T]) Get(ctx *Context) (soFar T, isPresent bool) {
	isPresent = r.get(ctx, unsafe.Pointer(&soFar))
	return soFar, isPresent
}

func mergeWith[T any](s *state, combine func(T, T) T) func(target, source []byte) []byte {
	return func(target, source []byte) []byte {
		merged := combine(decode[T](s, target), decode[T](s, source))
		return bytes.Clone(s.encode(unsafe.Pointer(&merged)))
	}
}

func (s *state) get(ctx *Context, value unsafe.Pointer) bool {
	slot := s.slot(ctx)
	if s.view == nil {
		s.view = loadView(s.id)
	}
	var data []byte
	switch cell := s.view.cells[slot]; cell.status {
	case holdsNothing:
		return false
	case isKnown:
		if data = s.view.data[cell.start:cell.end]; s.view.reportReads {
			beginChange(changeTouch, s.id, slot)
		}
	default:
		found, isPresent := plain.ValueGet(s.id, s.plainSlot(ctx)).Get()
		if data = kept(found); !isPresent {
			return false
		}
	}
	s.check(s.schema.Decode(data, value))
	return true
}

func (s *state) set(ctx *Context, value unsafe.Pointer) {
	slot, data := s.slot(ctx), s.encode(value)
	beginChange(changeSet, s.id, slot)
	changes = codec.AppendPacked(changes, data)
	if s.view != nil {
		s.view.replace(slot, data)
	}
}
