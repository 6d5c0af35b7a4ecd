// Package codec has the byte layouts of wit/README.md, for values whose types it learns by reflection, once.
//
// Values are passed as pointers to memory of the schema's type. Decoded strings share the bytes that they came from,
// so those must never change.
package codec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode"
)

// Scalar is the WIT's scalar.
type Scalar = uint8

// The scalars, in the WIT's order.
const (
	Bool Scalar = iota
	Int
	Float
	Decimal
	Text
	Bytes
	Timestamp
	JSON
)

// Field is a field of a row, or all of a scalar.
type Field struct {
	Name     string
	Type     Scalar
	Optional bool
	offset   uintptr
	// The size of every value, or 0 if they differ.
	width int
}

// Schema is how a Go type maps to a row, or to a scalar as its one field.
type Schema struct {
	Fields   []Field
	IsScalar bool
}

// SchemaOf makes the schema of a struct or a scalar. Values of the type timestamp are times, and not plain integers.
func SchemaOf(of, timestamp reflect.Type) (Schema, error) {
	if of.Kind() != reflect.Struct || of == reflect.TypeFor[time.Time]() {
		field, err := scalarOf(of, timestamp)
		return Schema{Fields: []Field{field}, IsScalar: true}, err
	}
	var schema Schema
	for position := range of.NumField() {
		member := of.Field(position)
		if member.Tag.Get("weir") == "-" {
			continue
		}
		field, err := fieldOf(member, timestamp)
		if err != nil {
			return Schema{}, fmt.Errorf("field %s of %v: %w", member.Name, of, err)
		}
		schema.Fields = append(schema.Fields, field)
	}
	return schema, nil
}

func fieldOf(member reflect.StructField, timestamp reflect.Type) (Field, error) {
	of, isOptional := member.Type, member.Type.Kind() == reflect.Pointer
	if isOptional {
		of = of.Elem()
	}
	field, err := scalarOf(of, timestamp)
	field.Optional, field.offset = isOptional, member.Offset
	switch tag := member.Tag.Get("weir"); {
	case tag == "":
		field.Name = snakeCase(member.Name)
	case !strings.Contains(tag, ","):
		field.Name = tag
	case tag != ",payload":
		err = fmt.Errorf(`the tag %q is none of a name, "-" and ",payload"`, tag)
	}
	return field, err
}

func scalarOf(of, timestamp reflect.Type) (Field, error) {
	switch kind := of.Kind(); {
	case of == timestamp:
		return Field{Type: Timestamp, width: 8}, nil
	case of == reflect.TypeFor[json.Number]():
		return Field{Type: Decimal}, nil
	case of == reflect.TypeFor[json.RawMessage]():
		return Field{Type: JSON}, nil
	case kind == reflect.Bool:
		return Field{Type: Bool, width: 1}, nil
	case kind == reflect.Int64, kind == reflect.Int && of.Size() == 8:
		return Field{Type: Int, width: 8}, nil
	case kind == reflect.Float64:
		return Field{Type: Float, width: 8}, nil
	case kind == reflect.String:
		return Field{Type: Text}, nil
	case kind == reflect.Slice && of.Elem().Kind() == reflect.Uint8:
		return Field{Type: Bytes}, nil
	}
	const scalars = "bool, int, int64, float64, string, []byte, weir.Timestamp, json.Number or json.RawMessage"
	return Field{}, fmt.Errorf("the type %v is not one of %s", of, scalars)
}

// snakeCase turns UserID into user_id, and HTTPStatus into http_status.
func snakeCase(name string) string {
	var snake strings.Builder
	letters := []rune(name)
	for at, letter := range letters {
		if at > 0 && unicode.IsUpper(letter) && letters[at-1] != '_' &&
			(!unicode.IsUpper(letters[at-1]) || at+1 < len(letters) && unicode.IsLower(letters[at+1])) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(letter))
	}
	return snake.String()
}
