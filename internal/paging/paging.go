package paging

import (
	"fmt"
	"math/bits"
	"sync"
)

// Stretched is the limit of a kernel whose memory is paged, given its usual one. Beyond that it spills as ever.
func Stretched(limit int64) int64 { return 32 * limit }

// Buffers hands out paged memory, and frees all of it at once. The zero value is ready, and safe for concurrent use.
type Buffers struct {
	mu   sync.Mutex
	free []func()
}

// Make returns so many zeros, with some capacity to spare. Nothing may refer to them after Close.
func (b *Buffers) Make(size int) ([]byte, error) {
	// There are four sizes to each doubling.
	step := max(1<<bits.Len(uint(size))/8, 1<<20)
	buffer, free, err := allocate((size/step + 1) * step)
	if err != nil {
		return nil, fmt.Errorf("keeping %d MiB in the temporary folder (set TMPDIR to a folder with room): %w",
			size>>20, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free = append(b.free, free)
	return buffer[:size], nil
}

// Close frees all that Make has returned.
func (b *Buffers) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, free := range b.free {
		free()
	}
	b.free = nil
}
