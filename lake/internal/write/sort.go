package write

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/util"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/internal/parquetio"
)

// maxSortBytes bounds the rows that are sorted at once, however well they compress.
const maxSortBytes = 128 << 20

// sortKeys reports false for an order that only another engine would have set.
func sortKeys(metadata table.Metadata) ([]compute.SortKey, bool) {
	var keys []compute.SortKey
	columns := metadata.CurrentSchema().Fields()
	for _, field := range metadata.SortOrder().Fields() {
		column := slices.IndexFunc(columns, func(column iceberg.NestedField) bool { return column.ID == field.SourceID() })
		if column < 0 || !field.Transform.Equals(iceberg.IdentityTransform{}) || field.Direction != table.SortASC || field.NullOrder != table.NullsLast {
			return nil, false
		}
		keys = append(keys, compute.SortKey{ColumnIndex: column, Order: compute.SortOrderAscending, NullPlacement: compute.SortNullsAtEnd})
	}
	return keys, true
}

// sorter holds rows, and writes them in order.
type sorter struct {
	out  *rowWriter
	keys []compute.SortKey

	mu      sync.Mutex
	batches [][]arrow.Array
	bytes   int64
}

func (s *sorter) add(ctx context.Context, batch arrow.RecordBatch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = append(s.batches, batch.Columns())
	if s.bytes += util.TotalRecordSize(batch); s.bytes >= maxSortBytes {
		return s.drain(ctx)
	}
	return nil
}

func (s *sorter) drain(ctx context.Context) error {
	if len(s.batches) == 0 {
		return nil
	}
	rows, err := s.sorted(ctx)
	if err != nil {
		return fmt.Errorf("sort rows: %w", err)
	}
	if err := s.out.write(ctx, rows); err != nil {
		return err
	}
	return s.out.flush()
}

// sorted takes the rows that are held.
func (s *sorter) sorted(ctx context.Context) (arrow.RecordBatch, error) {
	columns, err := parquetio.Concatenate(s.batches)
	s.batches, s.bytes = nil, 0
	if err != nil {
		return nil, err
	}
	rows := array.NewRecordBatch(s.out.arrowSchema, columns, int64(columns[0].Len()))
	if len(s.keys) == 0 {
		return rows, nil
	}
	indices, err := compute.SortIndicesRecordBatch(ctx, rows, s.keys)
	if err != nil {
		return nil, err
	}
	order := make([]int32, indices.Len())
	for i, row := range indices.(*array.Uint64).Uint64Values() {
		order[i] = int32(row)
	}
	return parquetio.Gather(rows, order), nil
}
