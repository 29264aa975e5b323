package parquetio

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/budget"
)

// A compiled filter has each key several times over, and in a hash table.
const keyCopies, keyOverhead = 4, 32

// ByKeys returns a filter that passes the rows with the keys of a stream. If those do not fit in the budget's share,
// the filter holds none, and opens the stream again each time it is used.
func ByKeys(open func() (array.RecordReader, error)) (zset.Filter, error) {
	rows, err := open()
	if err != nil {
		return zset.Filter{}, err
	}
	defer rows.Release()
	schema := rows.Schema()
	parts := make([][]arrow.Array, schema.NumFields())
	for i, field := range schema.Fields() {
		parts[i] = []arrow.Array{array.MakeArrayOfNull(memory.DefaultAllocator, field.Type, 0)}
	}
	for room := budget.Current().Keys; rows.Next(); {
		batch := rows.RecordBatch()
		if room -= keyCopies*Bytes(batch.Columns()) + keyOverhead*batch.NumRows(); room < 0 {
			return zset.Filter{ManyKeys: &zset.KeyStream{Schema: schema, Each: eachBatchOf(open)}}, nil
		}
		for i, column := range batch.Columns() {
			column.Retain()
			defer column.Release()
			parts[i] = append(parts[i], column)
		}
	}
	if err := rows.Err(); err != nil {
		return zset.Filter{}, err
	}
	columns := make([]arrow.Array, len(parts))
	for i := range parts {
		if columns[i], err = array.Concatenate(parts[i], memory.DefaultAllocator); err != nil {
			return zset.Filter{}, err
		}
	}
	return zset.Filter{Keys: array.NewRecordBatch(schema, columns, int64(columns[0].Len()))}, nil
}

func eachBatchOf(open func() (array.RecordReader, error)) func(use func([]arrow.Array)) error {
	return func(use func([]arrow.Array)) error {
		rows, err := open()
		if err != nil {
			return err
		}
		defer rows.Release()
		for rows.Next() {
			use(rows.RecordBatch().Columns())
		}
		return rows.Err()
	}
}
