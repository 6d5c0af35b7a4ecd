package weir

import (
	"encoding/binary"
	"unsafe"

	"weir/internal/codec"
	"weir/internal/wit/weir_operator_output"
	wit "weir/internal/wit/weir_operator_types"
)

const mostPendingRows = 8192

// Output is a stream of rows that the operator writes.
type Output[R any] struct{ pending pendingRows }

// pendingRows have not gone to the host yet. Their buffers are kept from call to call.
type pendingRows struct {
	output  uint32
	schema  codec.Schema
	columns []codec.Column
	origins []byte
}

// NewOutput declares an output.
func NewOutput[R any](name string) *Output[R] {
	schema := rowSchema[R]("output `" + name + "`")
	columns := make([]codec.Column, len(schema.Fields))
	output := &Output[R]{pendingRows{output: uint32(len(operator.outputs)), schema: schema, columns: columns}}
	described := wit.OutputDescriptor{Name: name, Fields: describeFields(schema)}
	operator.descriptor.Outputs = append(operator.descriptor.Outputs, described)
	operator.outputs = append(operator.outputs, &output.pending)
	return output
}

// Emit emits a copy of a row, which inherits the current time and watermark.
func (o *Output[R]) Emit(ctx *Context, row R) { o.pending.add(ctx, unsafe.Pointer(&row)) }

func (p *pendingRows) add(ctx *Context, row unsafe.Pointer) {
	p.schema.WriteRow(p.columns, row)
	p.origins = binary.LittleEndian.AppendUint32(p.origins, ctx.row)
	if len(p.origins) == 4*mostPendingRows {
		p.flush()
	}
}

func (p *pendingRows) flush() {
	if len(p.origins) == 0 {
		return
	}
	table := wit.Table{Rows: uint32(len(p.origins) / 4)}
	for _, column := range p.columns {
		table.Columns = append(table.Columns, wit.Column(column))
	}
	weir_operator_output.Emit(p.output, table, p.origins)
	p.reset()
}

func (p *pendingRows) reset() {
	for at, column := range p.columns {
		p.columns[at] = codec.Column{Present: column.Present[:0], Ends: column.Ends[:0], Data: column.Data[:0]}
	}
	p.origins = p.origins[:0]
}

func flushOutputs() {
	for _, pending := range operator.outputs {
		pending.flush()
	}
}

// resetOutputs drops what a call that failed has left behind.
func resetOutputs() {
	for _, pending := range operator.outputs {
		pending.reset()
	}
}
