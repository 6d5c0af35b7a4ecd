package weir

import (
	"encoding/binary"

	abi "weir/internal/abi/runtime"
	"weir/internal/codec"
	bulk "weir/internal/wit/weir_operator_bulk"
)

// The bulk tier. Every write goes to a change list. Values are read from a load of all slots; lists, maps and large
// values are read with plain calls, once the list has been applied.

const (
	mostChangeBytes = 1 << 20
	// A larger value is left to plain calls, which bounds what a batch keeps.
	mostCellBytes = 2 << 10
)

// The changes of wit/README.md.
type change uint64

const (
	changeClear change = iota
	changeSet
	changeAppend
	changePut
	changeRemove
	changeTouch
	_
	changeRegisterTimer
	changeDeleteTimer
)

// What a view knows of a cell.
const (
	holdsNothing = iota
	isKnown
	isUnknown
)

type cell struct {
	status     uint8
	start, end uint32
}

// view is one state as it was loaded for every slot of a call, with the writes that have been made since.
type view struct {
	cells []cell
	// It only grows, as strings that have been read share it.
	data        []byte
	reportReads bool
}

var changes []byte

func beginChange(code change, subject, slot uint32) {
	if len(changes) >= mostChangeBytes {
		applyChanges()
	}
	changes = binary.LittleEndian.AppendUint64(changes, uint64(code)|uint64(subject)<<16|uint64(slot)<<32)
}

func applyChanges() {
	if len(changes) > 0 {
		bulk.Apply(changes)
		changes = changes[:0]
	}
}

// resetState forgets the last call's views and, if it failed, its changes.
func resetState() {
	changes = changes[:0]
	for _, state := range operator.states {
		state.view = nil
	}
}

func loadView(state uint32) *view {
	applyChanges()
	loaded := bulk.Load(state)
	cells := make([]cell, len(loaded.Status))
	for slot, status := range loaded.Status {
		start, end := codec.Span(loaded.Ends, uint32(slot))
		cells[slot] = cell{status, start, end}
	}
	abi.Keep(&loaded.Data)
	return &view{cells, loaded.Data, loaded.ReportReads}
}

func (v *view) replace(slot uint32, value []byte) {
	if len(value) > mostCellBytes {
		v.cells[slot].status = isUnknown
		return
	}
	v.cells[slot] = cell{isKnown, uint32(len(v.data)), uint32(len(v.data) + len(value))}
	v.data = append(v.data, value...)
}
