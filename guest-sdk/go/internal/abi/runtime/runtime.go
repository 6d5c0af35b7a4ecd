// Package runtime has the memory through which the generated bindings and the host pass lists.
//
// The host asks for memory by calling cabi_realloc, which may call no import. Go's allocator may start the collector,
// which reads the clock, so the host's lists land in an area outside Go's heap, and [Keep] copies them out.
package runtime

import (
	"bytes"
	"runtime"
	"unsafe"
)

const firstAreaBytes = 256 << 10

var (
	area struct{ start, next, end uintptr }
	// Until packages are initialised it is the WASI adapter that asks, for memory that it keeps.
	isStarted bool
)

func init() { isStarted = true }

// Keep moves into Go's heap all the lists that one call of the host has passed, and frees the area for the next.
func Keep(lists ...*[]byte) {
	for _, list := range lists {
		*list = bytes.Clone(*list)
	}
	area.next = area.start
}

// Allocate gives the bindings memory that stays in place until the pinner lets go.
func Allocate(pinner *runtime.Pinner, size, _ uintptr) unsafe.Pointer {
	words := &make([]uint64, size/8+1)[0]
	pinner.Pin(words)
	return unsafe.Pointer(words)
}

// Unpin is what the bindings call to let go of an export's arguments. [Keep] does that here.
func Unpin() {}

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

// The host never resizes a list. Growing the stack would allocate, hence nosplit.
//
//go:wasmexport cabi_realloc
//go:nosplit
func cabiRealloc(_, _, _, size uintptr) uintptr {
	if !isStarted {
		return uintptr(sbrk(size))
	}
	size = (size + 7) &^ 7
	// Even an empty list must point into the area, as the collector would follow a pointer past its end.
	if size >= area.end-area.next {
		// The smaller area is given up, but all such together are no larger than the new one.
		room := max(firstAreaBytes, 2*(area.end-area.start), size+8)
		area.start = uintptr(sbrk(room))
		area.next, area.end = area.start, area.start+room
	}
	area.next += size
	return area.next - size
}
