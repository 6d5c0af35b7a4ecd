package weir

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"weir/internal/abi/types"
	"weir/internal/codec"
	plain "weir/internal/wit/weir_operator_state"
	wit "weir/internal/wit/weir_operator_types"
)

// TTL is how long an entry of keyed state lives after it was last written. Each element of a list or a map expires by
// itself. The job file can override it.
type TTL struct {
	Lifetime time.Duration
	// OnEventTime goes by the watermark, and not by the wall clock.
	OnEventTime bool
	// RefreshOnRead has reads refresh an entry too.
	RefreshOnRead bool
	// ReturnExpired lets a read see an expired entry that has not been reclaimed yet.
	ReturnExpired bool
}

// state is what every kind of handle has.
type state struct {
	id      uint32
	name    string
	isKeyed bool
	schema  codec.Schema
	view    *view

	merge       func(target, source []byte) []byte
	tryDecoding func(data []byte) error
}

// Holds the value that was last encoded.
var scratch []byte

// Clear removes all that the state holds.
func (s *state) Clear(ctx *Context) {
	slot := s.slot(ctx)
	beginChange(changeClear, s.id, slot)
	if s.view != nil {
		s.view.cells[slot].status = holdsNothing
	}
}

// VisitKeys, in a broadcast input, has that input's visit function called for every key that holds this keyed state.
// The visit comes before the next record.
func (s *state) VisitKeys(*Context) { plain.VisitKeys(s.id) }

func declareState[T any](s *state, name string, ttl []TTL, kindOf func(wit.ValueType) wit.StateKind) {
	s.id, s.name, s.schema = uint32(len(operator.states)), name, valueSchema[T](stateSubject(name))
	s.tryDecoding = func(data []byte) error { return s.schema.Decode(data, unsafe.Pointer(new(T))) }
	values := wit.MakeValueTypeRow(describeFields(s.schema))
	if s.schema.IsScalar {
		values = wit.MakeValueTypeScalar(s.schema.Fields[0].Type)
	}
	described := wit.StateDescriptor{Name: name, Kind: kindOf(values)}
	s.isKeyed = described.Kind.Tag() < wit.StateKindSplitList
	if len(ttl) > 1 {
		declare(stateSubject(name), errors.New("it has more than one TTL"))
	} else if len(ttl) == 1 {
		described.Ttl = types.Some(ttl[0].describe())
	}
	operator.descriptor.States = append(operator.descriptor.States, described)
	operator.states = append(operator.states, s)
}

func stateSubject(name string) string { return "state `" + name + "`" }

func (t TTL) describe() wit.Ttl {
	clock := wit.TimeDomainProcessing
	if t.OnEventTime {
		clock = wit.TimeDomainEvent
	}
	// The host refuses 0.
	millis := uint64(max(0, t.Lifetime.Milliseconds()))
	return wit.Ttl{Millis: millis, Clock: clock, RefreshOnRead: t.RefreshOnRead, ReturnExpired: t.ReturnExpired}
}

func (s *state) slot(ctx *Context) uint32 {
	if !s.isKeyed {
		return 0
	}
	if ctx.slot == noSlot {
		s.check(errors.New("it is keyed, but there is no key here"))
	}
	return ctx.slot
}

// plainSlot gives the slot for a plain call, which must come after the pending changes.
func (s *state) plainSlot(ctx *Context) uint32 {
	applyChanges()
	return s.slot(ctx)
}

func (s *state) check(err error) {
	if err != nil {
		panic(fmt.Errorf("%s: %w", stateSubject(s.name), err))
	}
}

// encode gives a value's bytes, until the next value is encoded.
func (s *state) encode(value unsafe.Pointer) []byte {
	data, err := s.schema.Encode(scratch[:0], value)
	s.check(err)
	scratch = data
	return data
}

// cutPacked takes a packed byte string off the front of a page.
func (s *state) cutPacked(page *[]byte) []byte {
	front, rest, err := codec.CutPacked(*page)
	s.check(err)
	*page = rest
	return front
}

func decode[T any](s *state, data []byte) (value T) {
	s.check(s.schema.Decode(data, unsafe.Pointer(&value)))
	return value
}
