package parquetio

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/refresher/refresher/internal/parquetio/flat"
)

// columnDecoder walks through one column of one row group.
type columnDecoder struct {
	column Column
	// One of read, chunk and spilled is set, unless the file lacks the column.
	spilled *spilledColumn
	read    func(rows int) (arrow.Array, error)
	memory  *decoderMemory
	chunk   *flat.Chunk
	stored  arrow.DataType
	at      int
}

func (r *spanReader) columnDecoders(ctx context.Context, group int, columns []int) ([]*columnDecoder, error) {
	decoders := make([]*columnDecoder, len(columns))
	for i, c := range columns {
		if decoders[i] = r.spilled[c]; decoders[i] != nil {
			continue
		}
		d := &columnDecoder{column: r.Columns[c], memory: &r.memory}
		if decoders[i] = d; d.column.Index == Absent {
			continue
		}
		if leaves := r.file.leaves[d.column.Index]; len(leaves) == 1 {
			d.chunk, d.stored = r.flats[chunkID{r.file.location, group, leaves[0]}], r.file.leafTypes[leaves[0]]
			if d.chunk != nil {
				continue
			}
		}
		var err error
		if d.read, err = r.openColumn(ctx, group, d.column); err != nil {
			return nil, corrupt(fmt.Errorf("column %q: %w", d.column.Name, err))
		}
	}
	return decoders, nil
}

func (r *spanReader) openColumn(ctx context.Context, group int, c Column) (func(int) (arrow.Array, error), error) {
	decoder, err := r.decoder()
	if err != nil {
		return nil, err
	}
	leaves := r.file.leaves[c.Index]
	wanted, _ := c.Type.(*arrow.TimestampType)
	if wanted != nil && wanted.Unit == arrow.Microsecond && r.file.schema.Field(c.Index).Type.ID() == arrow.TIMESTAMP &&
		r.file.meta.Schema.Column(leaves[0]).PhysicalType() == parquet.Types.Int96 {
		chunk, err := decoder.ParquetReader().RowGroup(group).Column(leaves[0])
		return func(rows int) (arrow.Array, error) { return readInt96(chunk, wanted, rows) }, err
	}
	included := map[int]bool{}
	for _, leaf := range leaves {
		included[leaf] = true
	}
	reader, err := decoder.GetFieldReader(ctx, c.Index, included, []int{group})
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
		out.Append(arrow.Timestamp(int96Micros(values[0])))
		values = values[1:]
	}
	return out.NewArray(), nil
}

// decode moves on by n values, and returns those at rows as the file stores them.
func (d *columnDecoder) decode(n int, rows []int32) (a arrow.Array, err error) {
	if d.chunk != nil {
		a, err = d.chunk.Take(d.stored, d.at, rows)
		d.at += n
	} else if d.read != nil {
		a, err = d.read(n)
		if failure := d.memory.failure(); failure != nil {
			return nil, fmt.Errorf("column %q: %w", d.column.Name, failure)
		}
		if err == nil && a.Len() != n {
			err = fmt.Errorf("found %d values for %d rows", a.Len(), n)
		} else if err == nil {
			a = Take(a, rows)
		}
	}
	if err != nil {
		return nil, corrupt(fmt.Errorf("column %q: %w", d.column.Name, err))
	}
	return a, nil
}

func (d *columnDecoder) skip(n int) error {
	_, err := d.decode(n, nil)
	return err
}

// next moves on by n values and returns those at rows, or all if rows is nil,
// in the wanted type.
func (d *columnDecoder) next(n int, rows []int32) (arrow.Array, error) {
	if rows == nil {
		rows = everyRow()[:n]
	}
	if d.spilled != nil {
		return d.spilled.take(len(rows))
	}
	a, err := d.decode(n, rows)
	if err != nil {
		return nil, err
	}
	if a, err = d.column.shape(a, len(rows)); err != nil {
		return nil, fmt.Errorf("column %q: %w", d.column.Name, err)
	}
	return a, nil
}
