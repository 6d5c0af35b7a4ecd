package codec

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

const signBit = 1 << 63

var errCutShort = errors.New("a stored value is shorter than its type")

// AppendPacked appends a byte string behind its length.
func AppendPacked(out, data []byte) []byte {
	return appendShort(binary.AppendUvarint(out, uint64(len(data))), data)
}

// CutPacked splits a packed byte string off the front of data.
func CutPacked(data []byte) (front, rest []byte, err error) {
	length, size := binary.Uvarint(data)
	if size <= 0 {
		return nil, nil, errCutShort
	}
	return cut(data[size:], length)
}

func cut(data []byte, length uint64) (front, rest []byte, err error) {
	if length > uint64(len(data)) {
		return nil, nil, errCutShort
	}
	return data[:length], data[length:], nil
}

// Encode appends a value as state holds it.
func (s *Schema) Encode(out []byte, value unsafe.Pointer) ([]byte, error) {
	for at := range s.Fields {
		field := &s.Fields[at]
		data, isPresent := field.load(value)
		if field.Optional {
			out = appendBool(out, isPresent)
		}
		if !isPresent {
			continue
		}
		if field.width > 0 || s.IsScalar {
			out = appendShort(out, data)
		} else {
			out = AppendPacked(out, data)
		}
		// Checking the copy spares the value a move to the heap.
		if field.width == 0 {
			if err := field.check(out[len(out)-len(data):]); err != nil {
				return nil, err
			}
		}
	}
	return out, nil
}

// Decode fills a value, which must be zero, from what state holds.
func (s *Schema) Decode(rest []byte, value unsafe.Pointer) (err error) {
	for at := range s.Fields {
		field, data := &s.Fields[at], rest
		if field.Optional {
			if data, rest, err = cut(rest, 1); err != nil {
				return err
			} else if data[0] == 0 {
				continue
			}
		}
		if field.width > 0 {
			data, rest, err = cut(rest, uint64(field.width))
		} else if !s.IsScalar {
			data, rest, err = CutPacked(rest)
		}
		if err != nil {
			return err
		}
		field.store(value, data)
	}
	return nil
}

// EncodeKey gives the bytes of a map's key, which sort as the keys do.
func (s *Schema) EncodeKey(key unsafe.Pointer) ([]byte, error) {
	data, err := s.Encode(nil, key)
	if s.Fields[0].width == 8 {
		binary.BigEndian.PutUint64(data, binary.LittleEndian.Uint64(data)^signBit)
	}
	return data, err
}

// DecodeKey fills a map's key.
func (s *Schema) DecodeKey(data []byte, key unsafe.Pointer) error {
	if s.Fields[0].width == 8 && len(data) == 8 {
		data = binary.LittleEndian.AppendUint64(nil, binary.BigEndian.Uint64(data)^signBit)
	}
	return s.Decode(data, key)
}
