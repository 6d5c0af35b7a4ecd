package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
	"unsafe"
)

// load gives the bytes of a row's field, and whether it is present. They are the row's own memory, which on
// WebAssembly is little-endian, as every layout is.
func (f *Field) load(row unsafe.Pointer) ([]byte, bool) {
	value := unsafe.Add(row, f.offset)
	if f.Optional {
		if value = *(*unsafe.Pointer)(value); value == nil {
			return zeros[:f.width], false
		}
	}
	switch f.Type {
	case Text, Decimal:
		text := *(*string)(value)
		return unsafe.Slice(unsafe.StringData(text), len(text)), true
	case Bytes, JSON:
		return *(*[]byte)(value), true
	}
	return unsafe.Slice((*byte)(value), f.width), true
}

// What stands for an absent value of fixed width.
var zeros [8]byte

// store sets a row's field to a value that is present.
func (f *Field) store(row unsafe.Pointer, data []byte) {
	member := unsafe.Add(row, f.offset)
	switch f.Type {
	case Bool:
		set(member, f.Optional, data[0] != 0)
	case Text, Decimal:
		set(member, f.Optional, unsafe.String(unsafe.SliceData(data), len(data)))
	case Bytes, JSON:
		// The operator may change a slice, which must not change what a later row reads.
		set(member, f.Optional, bytes.Clone(data))
	default:
		set(member, f.Optional, binary.LittleEndian.Uint64(data))
	}
}

func set[T any](member unsafe.Pointer, isOptional bool, value T) {
	if isOptional {
		// Only this copy goes to the heap.
		pointee := value
		*(**T)(member) = &pointee
	} else {
		*(*T)(member) = value
	}
}

// check refuses bytes that are no value of the field's type. The host does not look inside state, so only a later
// read would meet them.
func (f *Field) check(data []byte) error {
	var problem string
	switch {
	case (f.Type == Text || f.Type == JSON) && !utf8.Valid(data):
		problem = "is not UTF-8"
	case f.Type == Decimal && !isNumber(data):
		problem = "is not a number"
	case f.Type == JSON && !json.Valid(data):
		problem = "is not JSON"
	default:
		return nil
	}
	if f.Name == "" {
		return errors.New("the text " + problem)
	}
	return fmt.Errorf("field `%s` %s", f.Name, problem)
}

func isNumber(data []byte) bool {
	return len(bytes.TrimLeft(data, "0123456789+-.eE")) == 0 && json.Valid(data)
}

// appendShort is append, but WebAssembly's memory.copy is a call into the host, so one word goes faster by itself.
func appendShort(out, data []byte) []byte {
	if len(data) == 8 {
		return binary.LittleEndian.AppendUint64(out, binary.LittleEndian.Uint64(data))
	}
	return append(out, data...)
}
