// Package types has the WIT's built-in types, under the names that the generated bindings use.
package types

// The tags of an option's cases, and of a result's.
const (
	OptionNone, OptionSome = 0, 1
	ResultOk, ResultErr    = 0, 1
)

// Unit stands where a result has no value.
type Unit struct{}

// Tuple2 is a pair.
type Tuple2[A, B any] struct {
	F0 A
	F1 B
}

// Option is a value, or none.
type Option[T any] struct {
	tag   uint8
	value T
}

func None[T any]() Option[T]        { return Option[T]{} }
func Some[T any](value T) Option[T] { return Option[T]{OptionSome, value} }

func (o Option[T]) Tag() uint8     { return o.tag }
func (o Option[T]) Some() T        { return o.value }
func (o Option[T]) Get() (T, bool) { return o.value, o.tag == OptionSome }

// Result is a value, or a failure.
type Result[T, E any] struct {
	tag     uint8
	value   T
	failure E
}

func Ok[T, E any](value T) Result[T, E]    { return Result[T, E]{tag: ResultOk, value: value} }
func Err[T, E any](failure E) Result[T, E] { return Result[T, E]{tag: ResultErr, failure: failure} }

func (r Result[T, E]) Tag() uint8 { return r.tag }
func (r Result[T, E]) Ok() T      { return r.value }
func (r Result[T, E]) Err() E     { return r.failure }
