package codec

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"unsafe"
)

type millis int64

type example struct {
	Count int64
	Name  *string
	Ratio *float64
}

type vector struct{ Type, Bytes string }

type vectors struct {
	Scalars []vector
	MapKeys []vector `json:"map-keys"`
	Table   struct {
		Rows       []example
		Columns    []struct{ Present, Ends, Data string }
		StoredRows []string `json:"stored-rows"`
	}
}

func readVectors(t *testing.T) (all vectors) {
	text, err := os.ReadFile("../../../../wit/vectors.json")
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func schemaFor[T any](t *testing.T) Schema {
	schema, err := SchemaOf(reflect.TypeFor[T](), reflect.TypeFor[millis]())
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func expect(t *testing.T, found, expected any) {
	t.Helper()
	if !reflect.DeepEqual(found, expected) {
		t.Errorf("found %#v, expected %#v", found, expected)
	}
}

func roundTrip[T any](t *testing.T, value T) string {
	t.Helper()
	schema := schemaFor[T](t)
	data, err := schema.Encode(nil, unsafe.Pointer(&value))
	expect(t, err, nil)
	var decoded T
	expect(t, schema.Decode(data, unsafe.Pointer(&decoded)), nil)
	expect(t, decoded, value)
	return hex.EncodeToString(data)
}

func scalar[T any](t *testing.T, value T) vector {
	names := strings.Fields("bool int float decimal text bytes timestamp json")
	return vector{names[schemaFor[T](t).Fields[0].Type], roundTrip(t, value)}
}

func mapKey[K any](t *testing.T, key K) vector {
	schema := schemaFor[K](t)
	data, err := schema.EncodeKey(unsafe.Pointer(&key))
	expect(t, err, nil)
	var decoded K
	expect(t, schema.DecodeKey(data, unsafe.Pointer(&decoded)), nil)
	expect(t, decoded, key)
	return vector{scalar(t, key).Type, hex.EncodeToString(data)}
}

func refusal[T any](t *testing.T, value T) string {
	schema := schemaFor[T](t)
	if _, err := schema.Encode(nil, unsafe.Pointer(&value)); err != nil {
		return err.Error()
	}
	return ""
}

func TestScalarsHaveTheDocumentedBytes(t *testing.T) {
	expect(t, []vector{
		scalar(t, true), scalar(t, -2), scalar[int64](t, 1<<53+1), scalar(t, 1.5), scalar[json.Number](t, "-0.25"),
		scalar(t, "né"), scalar(t, []byte{0, 255}), scalar[millis](t, 1500), scalar(t, json.RawMessage("[1]")),
	}, readVectors(t).Scalars)
}

func TestMapKeysHaveTheDocumentedBytes(t *testing.T) {
	expect(t, []vector{mapKey(t, -1), mapKey(t, 1), mapKey(t, "né")}, readVectors(t).MapKeys)
}

func TestStoredRowsHaveTheDocumentedBytes(t *testing.T) {
	table := readVectors(t).Table
	expect(t, []string{roundTrip(t, table.Rows[0]), roundTrip(t, table.Rows[1])}, table.StoredRows)
}

func TestRowsAreWrittenToAndReadFromTheDocumentedColumns(t *testing.T) {
	table, schema, columns := readVectors(t).Table, schemaFor[example](t), make([]Column, 3)
	for position, row := range table.Rows {
		schema.WriteRow(columns, unsafe.Pointer(&row))
		var read example
		schema.ReadRow(columns, uint32(position), unsafe.Pointer(&read))
		expect(t, read, row)
	}
	for at, column := range columns {
		expect(t, hex.EncodeToString(column.Present), table.Columns[at].Present)
		expect(t, hex.EncodeToString(column.Ends), table.Columns[at].Ends)
		expect(t, hex.EncodeToString(column.Data), table.Columns[at].Data)
	}
}

func TestTextOfAnyLengthSurvivesAStoredRow(t *testing.T) {
	for _, length := range []int{0, 8, 127, 128, 20_000} {
		name, ratio := strings.Repeat("x", length), 0.5
		roundTrip(t, example{Name: &name, Ratio: &ratio})
	}
}

func TestAValueThatDoesNotFitItsTypeIsAnError(t *testing.T) {
	broken := "\xff"
	expect(t, refusal(t, example{Name: &broken}), "field `name` is not UTF-8")
	expect(t, refusal(t, json.RawMessage("[1")), "the text is not JSON")
	for _, number := range []json.Number{"", "1.", "01", "true", " 1"} {
		expect(t, refusal(t, number), "the text is not a number")
	}
	schema := schemaFor[example](t)
	expect(t, schema.Decode([]byte{1, 0, 0}, unsafe.Pointer(&example{})), errCutShort)
}

func TestFieldsAreNamedInSnakeCaseOrByTheirTags(t *testing.T) {
	var names []string
	for _, field := range schemaFor[struct {
		UserID, HTTPStatus, P99, lower int
		Place                          string `weir:"properties.place"`
		Line                           string `weir:",payload"`
		Scratch                        []int  `weir:"-"`
	}](t).Fields {
		names = append(names, field.Name)
	}
	expect(t, names, []string{"user_id", "http_status", "p99", "lower", "properties.place", ""})
}
