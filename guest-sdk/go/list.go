package weir

import (
	"iter"
	"unsafe"

	"weir/internal/codec"
	plain "weir/internal/wit/weir_operator_state"
	wit "weir/internal/wit/weir_operator_types"
)

// List is a list for each key, or for each task.
type List[T any] struct{ state }

// NewList declares a list for each key, with at most one TTL.
func NewList[T any](name string, ttl ...TTL) *List[T] {
	return newList[T](name, ttl, wit.MakeStateKindList)
}

// NewSplitList declares a list of the task. When parallelism changes, all tasks' elements are dealt round-robin.
func NewSplitList[T any](name string) *List[T] {
	return newList[T](name, nil, wit.MakeStateKindSplitList)
}

// NewUnionList declares a list of the task. On every restore it gets all tasks' elements; keep this task's part of
// them in [OnRestore].
func NewUnionList[T any](name string) *List[T] {
	return newList[T](name, nil, wit.MakeStateKindUnionList)
}

func newList[T any](name string, ttl []TTL, kindOf func(wit.ValueType) wit.StateKind) *List[T] {
	l := &List[T]{}
	declareState[T](&l.state, name, ttl, kindOf)
	return l
}

// Append adds elements to the end. It never reads the list.
func (l *List[T]) Append(ctx *Context, elements ...T) {
	for at := range elements {
		data := l.encode(unsafe.Pointer(&elements[at]))
		beginChange(changeAppend, l.id, l.slot(ctx))
		changes = codec.AppendPacked(changes, data)
	}
}

// All gives the elements in order, read a page at a time. Do not change the list meanwhile.
func (l *List[T]) All(ctx *Context) iter.Seq[T] {
	return func(yield func(T) bool) {
		for cursor, hasMore := uint64(0), true; hasMore; {
			page := plain.ListRead(l.id, l.plainSlot(ctx), cursor)
			cursor, hasMore = page.Next.Get()
			for rest := kept(page.Elements); len(rest) > 0; {
				if !yield(decode[T](&l.state, l.cutPacked(&rest))) {
					return
				}
			}
		}
	}
}

// IsEmpty says whether the list has no element.
func (l *List[T]) IsEmpty(ctx *Context) bool { return plain.IsEmpty(l.id, l.plainSlot(ctx)) }
