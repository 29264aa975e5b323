package budget

import "sync/atomic"

const (
	mebibyte = 1 << 20
	// program is for the code, the libraries' tables and the threads' stacks.
	program = 200 * mebibyte
	// unset is the limit of a program that sets none.
	unset = 4 << 30
)

// MaxValue is the most bytes that one value of a table may have.
const MaxValue = 64 * mebibyte

// Shares are the parts of a limit, in bytes.
type Shares struct {
	Limit int64
	// Kernel is for the SQL kernels that hold rows, together. Planner is for the one that holds none.
	Kernel, Planner int64
	// Heap is for Go's heap: the four shares below, and the garbage between two collections.
	Heap int64
	// Pages caches column chunks. Metadata caches footers, manifests and position deletes.
	Pages, Metadata int64
	// HandedOn keeps new files for the tables that read them next.
	HandedOn int64
	// Buffers is for all that is read ahead, or waits to be encoded or stored.
	Buffers int64

	// Batch is the size of an Arrow batch and of a row group, File that of a Parquet file, and
	// Sort that of the rows that are sorted in Go's heap at once.
	Batch, File, Sort int64
	// Keys is the most that the keys of one lookup take, and the equality deletes of all sources.
	Keys int64
}

// Split returns the shares of a limit.
func Split(limit int64) Shares {
	within := func(bytes, least, most int64) int64 { return min(max(bytes, least*mebibyte), most*mebibyte) }
	return Shares{
		Limit: limit,
		// Below its floor a share would be of no use, so the smallest limits are passed.
		Kernel:   max(limit/16*9, min(limit, 256*mebibyte)),
		Planner:  max(limit/32, 64*mebibyte),
		Heap:     max(limit/16*7, 224*mebibyte),
		Pages:    max(limit/5-64*mebibyte, 16*mebibyte),
		Metadata: max(limit/16, 16*mebibyte),
		HandedOn: within(limit/64, 4, 64),
		Buffers:  within(limit/12, 32, 1024),
		Batch:    within(limit/128, 2, 16),
		File:     within(limit/64, 8, 64),
		Sort:     within(limit/32, 8, 128),
		Keys:     max(limit/32, 8*mebibyte),
	}
}

// Peak is the resident memory that a process stays within, under a limit of at least 512 MiB. The
// quarter is for what the kernels and the allocators hold without counting it.
func Peak(limit int64) int64 { return limit + limit/4 + program }

// LimitFor is the largest limit whose Peak fits in some memory.
func LimitFor(memory int64) int64 { return (memory - program) / 5 * 4 }

var current atomic.Pointer[Shares]

func init() { Set(unset) }

// Set gives the process a limit.
func Set(limit int64) { Use(Split(limit)) }

// Use gives the process any shares. With tiny ones, a test reaches every way of spilling.
func Use(shares Shares) { current.Store(&shares) }

// Current returns the shares of the process's limit, which must not be modified.
func Current() *Shares { return current.Load() }
