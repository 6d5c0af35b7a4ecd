package weir

import (
	"iter"
	"unsafe"

	"weir/internal/abi/types"
	"weir/internal/codec"
	plain "weir/internal/wit/weir_operator_state"
	wit "weir/internal/wit/weir_operator_types"
)

// MapKey is a type that a map may be keyed by. Maps iterate in its order.
type MapKey interface {
	~bool | ~int | ~int64 | ~string | ~[]byte
}

// Map is a sorted map for each key, or one that is the same in every task.
type Map[K MapKey, V any] struct {
	state
	keys codec.Schema
}

// NewMap declares a map for each key, with at most one TTL.
func NewMap[K MapKey, V any](name string, ttl ...TTL) *Map[K, V] {
	return newMap[K, V](name, ttl, wit.MakeStateKindMap)
}

// NewBroadcastMap declares broadcast state. Every function may read it, but only a broadcast input's may write it.
func NewBroadcastMap[K MapKey, V any](name string) *Map[K, V] {
	return newMap[K, V](name, nil, wit.MakeStateKindBroadcast)
}

func newMap[K MapKey, V any](name string, ttl []TTL, kindOf func(wit.MapType) wit.StateKind) *Map[K, V] {
	m := &Map[K, V]{keys: valueSchema[K](stateSubject(name))}
	declareState[V](&m.state, name, ttl, func(values wit.ValueType) wit.StateKind {
		return kindOf(wit.MapType{Key: m.keys.Fields[0].Type, Value: values})
	})
	return m
}

// Get gives a copy of the value under a key, or the zero value and false.
func (m *Map[K, V]) Get(ctx *Context, key K) (value V, isPresent bool) {
	data, isPresent := plain.MapGet(m.id, m.plainSlot(ctx), m.encodeKey(key)).Get()
	if isPresent {
		value = decode[V](&m.state, kept(data))
	}
	return value, isPresent
}

// Put adds or replaces an entry.
func (m *Map[K, V]) Put(ctx *Context, key K, value V) {
	keyData, data := m.encodeKey(key), m.encode(unsafe.Pointer(&value))
	beginChange(changePut, m.id, m.slot(ctx))
	changes = codec.AppendPacked(codec.AppendPacked(changes, keyData), data)
}

// Delete removes an entry, if it is there.
func (m *Map[K, V]) Delete(ctx *Context, key K) {
	keyData := m.encodeKey(key)
	beginChange(changeRemove, m.id, m.slot(ctx))
	changes = codec.AppendPacked(changes, keyData)
}

// All gives the entries in key order, read a page at a time. Those that it has given may be changed or deleted
// meanwhile.
func (m *Map[K, V]) All(ctx *Context) iter.Seq2[K, V] { return m.entries(ctx, types.None[[]byte]()) }

// After is as [Map.All], from the first key after this one.
func (m *Map[K, V]) After(ctx *Context, key K) iter.Seq2[K, V] {
	return m.entries(ctx, types.Some(m.encodeKey(key)))
}

// IsEmpty says whether the map has no entry.
func (m *Map[K, V]) IsEmpty(ctx *Context) bool { return plain.IsEmpty(m.id, m.plainSlot(ctx)) }

func (m *Map[K, V]) entries(ctx *Context, start types.Option[[]byte]) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		var page []byte
		for after := start; ; {
			if len(page) == 0 {
				if page = kept(plain.MapRead(m.id, m.plainSlot(ctx), after)); len(page) == 0 {
					return
				}
			}
			after = types.Some(m.cutPacked(&page))
			var key K
			m.check(m.keys.DecodeKey(after.Some(), unsafe.Pointer(&key)))
			if !yield(key, decode[V](&m.state, m.cutPacked(&page))) {
				return
			}
		}
	}
}

func (m *Map[K, V]) encodeKey(key K) []byte {
	data, err := m.keys.EncodeKey(unsafe.Pointer(&key))
	m.check(err)
	return data
}
