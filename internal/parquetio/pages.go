package parquetio

import (
	"fmt"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/paging"
	"github.com/refresher/refresher/internal/parquetio/flat"
)

// Writers end a page after so many values, whatever their length, and Arrow's decoder holds a page whole. So
// long values make pages of hundreds of megabytes. Those are held in paged memory.

// decoderMemory serves the decoder of one spanReader.
type decoderMemory struct {
	paged paging.Buffers

	mu sync.Mutex
	// onHeap counts the large pages that went on the heap.
	onHeap int64
	// err is set once nothing that was decoded may be used.
	err error
}

// mostAtOnce is the most that one batch of one column may take.
func mostAtOnce() int64 { return max(budget.Current().Limit/2, 4*budget.MaxValue) }

func (m *decoderMemory) properties() *parquet.ReaderProperties {
	properties := parquet.NewReaderProperties(allocator(m.forPage))
	// Unbuffered, the decoder would start by copying each whole chunk.
	properties.BufferedStreamEnabled = true
	properties.MaxCompressedPageSize, properties.MaxUncompressedPageSize = math.MaxInt32, math.MaxInt32
	return properties
}

// forPage allocates what does not outlive the decoder.
func (m *decoderMemory) forPage(size int) []byte {
	if int64(size) < budget.Current().Batch/4 {
		return memory.DefaultAllocator.Allocate(size)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.onHeap+int64(size) <= bandBytes()/2 {
		m.onHeap += int64(size)
		return memory.DefaultAllocator.Allocate(size)
	}
	return m.offHeap(size)
}

// forValues allocates arrays. The decoder takes no refusal, so it is allowed to finish one that is far too large.
func (m *decoderMemory) forValues(size int) []byte {
	if int64(size) <= mostAtOnce() {
		return memory.DefaultAllocator.Allocate(size)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = fmt.Errorf("a few of its values take more than %d MiB, and the limit on one value is %d MiB; "+
		"shorten them, or leave the column out", mostAtOnce()>>20, budget.MaxValue>>20)
	return m.offHeap(size)
}

func (m *decoderMemory) offHeap(size int) []byte {
	buffer, err := m.paged.Make(size)
	if err != nil {
		m.err = err
		return memory.DefaultAllocator.Allocate(size)
	}
	return buffer
}

func (m *decoderMemory) failure() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

// allocator implements memory.Allocator. It frees nothing.
type allocator func(size int) []byte

func (a allocator) Allocate(size int) []byte { return a(size) }
func (allocator) Free([]byte)                {}

func (a allocator) Reallocate(size int, old []byte) []byte {
	if size <= cap(old) {
		return old[:size]
	}
	grown := a(size)
	copy(grown, old)
	return grown
}

// refuseOversized fails for a page whose header shows that it has a value past the limit, and far too much to read.
func refuseOversized(page flat.PageInfo, column string) error {
	if mean := valueBytes(page); page.OpenBytes > mostAtOnce() && mean > budget.MaxValue {
		return fmt.Errorf("column %q has a value of at least %d MiB, and the limit on one value is %d MiB; "+
			"shorten it, or leave the column out", column, mean>>20, budget.MaxValue>>20)
	}
	return nil
}

// valueBytes is the mean size of the values in a page of any kind.
func valueBytes(page flat.PageInfo) int64 {
	if page.Values == 0 {
		return page.EntryBytes
	}
	return page.OpenBytes / page.Values
}
