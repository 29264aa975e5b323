package parquetio

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// columnDecoder walks through one column of one row group.
type columnDecoder struct {
	column Column
	read   func(rows int) (arrow.Array, error) // nil if the file lacks the column
}

func (r *spanReader) columnDecoders(ctx context.Context, group int, columns []int) ([]columnDecoder, error) {
	decoders := make([]columnDecoder, len(columns))
	for i, c := range columns {
		d := &decoders[i]
		if d.column = r.Columns[c]; d.column.Index == Absent {
			continue
		}
		var err error
		if d.read, err = r.openColumn(ctx, group, d.column); err != nil {
			return nil, corrupt(fmt.Errorf("column %q: %w", d.column.Name, err))
		}
	}
	return decoders, nil
}

func (r *spanReader) openColumn(ctx context.Context, group int, c Column) (func(int) (arrow.Array, error), error) {
	leaves := r.file.leaves[c.Index]
	wanted, _ := c.Type.(*arrow.TimestampType)
	if wanted != nil && wanted.Unit == arrow.Microsecond && r.file.schema.Field(c.Index).Type.ID() == arrow.TIMESTAMP &&
		r.file.meta.Schema.Column(leaves[0]).PhysicalType() == parquet.Types.Int96 {
		chunk, err := r.decoder.ParquetReader().RowGroup(group).Column(leaves[0])
		return func(rows int) (arrow.Array, error) { return readInt96(chunk, wanted, rows) }, err
	}
	included := map[int]bool{}
	for _, leaf := range leaves {
		included[leaf] = true
	}
	reader, err := r.decoder.GetFieldReader(ctx, c.Index, included, []int{group})
	return func(rows int) (arrow.Array, error) {
		chunked, err := reader.NextBatch(int64(rows))
		if err != nil {
			return nil, err
		}
		if len(chunked.Chunks()) == 1 {
			return chunked.Chunk(0), nil
		}
		return array.Concatenate(chunked.Chunks(), memory.DefaultAllocator)
	}, err
}

// readInt96 decodes legacy timestamps straight to microseconds. By way of
// nanoseconds, the customary "end of time" of 9999-12-31 would overflow.
func readInt96(chunk file.ColumnChunkReader, t *arrow.TimestampType, rows int) (arrow.Array, error) {
	values, levels := make([]parquet.Int96, rows), make([]int16, rows)
	read, _, err := chunk.(*file.Int96ColumnChunkReader).ReadBatch(int64(rows), values, levels, nil)
	if err != nil {
		return nil, err
	}
	out := array.NewTimestampBuilder(memory.DefaultAllocator, t)
	for _, level := range levels[:read] {
		if level < chunk.Descriptor().MaxDefinitionLevel() {
			out.AppendNull()
			continue
		}
		out.Append(arrow.Timestamp(values[0].ToTime().UnixMicro()))
		values = values[1:]
	}
	return out.NewArray(), nil
}

// decode returns the next n values as the file stores them.
func (d columnDecoder) decode(n int) (arrow.Array, error) {
	if d.read == nil {
		return nil, nil
	}
	a, err := d.read(n)
	if err == nil && a.Len() != n {
		err = fmt.Errorf("found %d values for %d rows", a.Len(), n)
	}
	if err != nil {
		return nil, corrupt(fmt.Errorf("column %q: %w", d.column.Name, err))
	}
	return a, nil
}

// next moves on by n values and returns those at rows, or all if rows is nil,
// in the wanted type.
func (d columnDecoder) next(n int, rows []int32) (arrow.Array, error) {
	a, err := d.decode(n)
	if err != nil {
		return nil, err
	}
	if rows != nil {
		if n = len(rows); a != nil {
			a = Take(a, rows)
		}
	}
	if a, err = d.column.shape(a, n); err != nil {
		return nil, fmt.Errorf("column %q: %w", d.column.Name, err)
	}
	return a, nil
}
