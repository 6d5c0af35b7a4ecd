package codec

import (
	"encoding/binary"
	"unsafe"
)

// Column has the fields of the WIT's column, so each converts to the other.
type Column struct {
	Present, Ends, Data []byte
}

// Span gives where a value lies in a column's data, by the ends of all the values.
func Span(ends []byte, position uint32) (start, end uint32) {
	if position > 0 {
		start = binary.LittleEndian.Uint32(ends[4*position-4:])
	}
	return start, binary.LittleEndian.Uint32(ends[4*position:])
}

// ReadRow fills a row, which must be zero, from a position in some columns.
func (s *Schema) ReadRow(columns []Column, position uint32, row unsafe.Pointer) {
	for at := range s.Fields {
		field, column := &s.Fields[at], &columns[at]
		switch {
		case len(column.Present) > 0 && column.Present[position] == 0:
		case field.width > 0:
			field.store(row, column.Data[int(position)*field.width:])
		default:
			start, end := Span(column.Ends, position)
			field.store(row, column.Data[start:end])
		}
	}
}

// WriteRow appends a row to some columns. It cannot fail halfway, as it leaves the checks to the host.
func (s *Schema) WriteRow(columns []Column, row unsafe.Pointer) {
	for at := range s.Fields {
		field, column := &s.Fields[at], &columns[at]
		data, isPresent := field.load(row)
		if field.Optional {
			column.Present = appendBool(column.Present, isPresent)
		}
		column.Data = appendShort(column.Data, data)
		if field.width == 0 {
			column.Ends = binary.LittleEndian.AppendUint32(column.Ends, uint32(len(column.Data)))
		}
	}
}

func appendBool(out []byte, value bool) []byte {
	if value {
		return append(out, 1)
	}
	return append(out, 0)
}
