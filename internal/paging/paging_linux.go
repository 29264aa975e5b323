package paging

// #include <stdlib.h>
// #include "paging.h"
import "C"

import (
	"os"
	"sync"
	"syscall"
	"unsafe"

	"github.com/refresher/refresher/internal/budget"
)

var (
	started = sync.OnceValue(func() bool { return bool(C.paging_start()) })
	serve   sync.Once
	served  bool
)

// ready brings the limits up to date with the budget, and reports whether there is paged memory.
func ready() bool {
	if !started() {
		return false
	}
	shares, folder := budget.Current(), C.CString(os.TempDir())
	defer C.free(unsafe.Pointer(folder))
	C.paging_configure(C.paging_limits{
		// The planner seldom needs its share, which so covers what the allocator holds beyond what is asked of it.
		ordinary: C.int64_t(max(shares.Kernel+shares.Planner, leastOrdinary)),
		// The kernel does not count all that it holds.
		paged: C.int64_t(2 * Stretched(max(shares.Kernel, leastOrdinary))),
		// Pages come in by gigabytes a second, and on a busy machine they are unmapped late.
		resident: C.int64_t(max(shares.Limit/4*3, leastOrdinary)),
	}, folder)
	return true
}

// leastOrdinary is the floor of the limits.
const leastOrdinary = 256 << 20

// Serve makes paged memory available to a jemalloc, given its functions mallctl and malloc, and reports whether it
// is. A process has one such allocator. Each call takes up the current budget.
func Serve(mallctl, malloc unsafe.Pointer) bool {
	if !ready() {
		return false
	}
	serve.Do(func() { served = bool(C.paging_serve(mallctl, malloc)) })
	return served
}

// Prefer pages all that the allocator takes until done is called, which leaves the process room to page in. Serve
// must have succeeded.
func Prefer() (done func()) {
	C.paging_prefer(1)
	C.paging_purge()
	return func() {
		C.paging_prefer(-1)
		C.paging_purge()
	}
}

// Bytes is how much paged memory is in use.
func Bytes() int64 { return int64(C.paging_bytes()) }

// LackedRoom reports whether the temporary folder has failed to take the allocator's memory since the last call.
func LackedRoom() bool { return C.paging_take_failure() != 0 }

// unused has the addresses of the buffers that were freed, by their size.
var unused = struct {
	sync.Mutex
	of map[int][]unsafe.Pointer
}{of: map[int][]unsafe.Pointer{}}

// allocate returns zeros, and what frees them. The size is one of few, and a multiple of any page size.
func allocate(size int) (buffer []byte, free func(), err error) {
	if !ready() {
		return make([]byte, size), func() {}, nil
	}
	unused.Lock()
	defer unused.Unlock()
	if len(unused.of[size]) == 0 {
		at := C.paging_reserve(C.size_t(size), C.size_t(os.Getpagesize()))
		if at == nil {
			return nil, nil, syscall.ENOMEM
		}
		unused.of[size] = append(unused.of[size], at)
	}
	at := unused.of[size][0]
	if failure := C.paging_map(at, C.size_t(size)); failure != 0 {
		return nil, nil, syscall.Errno(failure)
	}
	unused.of[size] = unused.of[size][1:]
	return unsafe.Slice((*byte)(at), size), func() {
		if C.paging_release(at, C.size_t(size)) == 0 {
			unused.Lock()
			defer unused.Unlock()
			unused.of[size] = append(unused.of[size], at)
		}
	}, nil
}
