package scan

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/wait"
)

// cache loads each key once. A failed load is tried again by the next caller.
type cache[T any] struct{ slots sync.Map }

type slot[T any] struct {
	mu     wait.Lock
	loaded bool
	value  T
}

func (c *cache[T]) get(ctx context.Context, key string, load func() (T, error)) (T, error) {
	found, _ := c.slots.LoadOrStore(key, &slot[T]{})
	return found.(*slot[T]).get(ctx, load)
}

func (s *slot[T]) get(ctx context.Context, load func() (T, error)) (value T, err error) {
	if err := s.mu.Lock(ctx); err != nil {
		return value, err
	}
	defer s.mu.Unlock()
	if !s.loaded {
		s.value, err = load()
		s.loaded = err == nil
	}
	return s.value, err
}

// boundedCache is a cache within the budget's share for metadata. It loads a key again if that was evicted.
type boundedCache[T any] struct {
	slots *budget.Cache[string, *slot[T]]
	bytes func(T) int64
}

func newBoundedCache[T any](bytes func(T) int64) boundedCache[T] {
	return boundedCache[T]{budget.NewCache[string, *slot[T]](budget.Metadata), bytes}
}

func (c boundedCache[T]) get(ctx context.Context, key string, load func() (T, error)) (T, error) {
	empty := int64(len(key)) + slotBytes
	s, _ := c.slots.Add(key, &slot[T]{}, empty)
	return s.get(ctx, func() (T, error) {
		value, err := load()
		c.slots.Resize(key, empty+c.bytes(value))
		return value, err
	})
}

// What decoded metadata takes, about.
const (
	slotBytes     = 256
	manifestBytes = 512
	fileBytes     = 2048
	// columnBytes is for one column's sizes, counts and bounds in one file.
	columnBytes = 512
)

func listBytes(manifests []iceberg.ManifestFile) int64 { return manifestBytes * int64(len(manifests)) }

// entriesBytes takes all files to have as many columns as the first, since asking makes a copy.
func entriesBytes(files []*File) int64 {
	if len(files) == 0 {
		return 0
	}
	return int64(len(files)) * (fileBytes + columnBytes*int64(len(files[0].ColumnSizes())))
}

func batchesBytes(batches [][]arrow.Array) (bytes int64) {
	for _, columns := range batches {
		bytes += parquetio.Bytes(columns) + slotBytes*int64(len(columns))
	}
	return bytes
}

func positionsBytes(positions []int64) int64 { return 8 * int64(cap(positions)) }

func (p positionDeletes) bytes() (bytes int64) {
	for _, files := range p {
		for _, rows := range files {
			// A bitmap's arrays grow by doubling.
			bytes += slotBytes + int64(len(rows.location)) + 2*int64(rows.positions.GetSizeInBytes())
		}
	}
	return bytes
}
