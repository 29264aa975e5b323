package delta

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/sq"
)

// stager is a table that can copy its Parquet files for the kernel's own reader,
// which filters and joins as it reads, and so needs no table in between.
type stager interface {
	Stage(ctx context.Context, folder string, columns []string, where zset.Filter) ([]parquetio.Staged, array.RecordReader, error)
}

// readMost is for reading most of a table. It returns a table or query, and its
// size if that is known.
func (w *workspace) readMost(table zset.Table, names []string, columns []kernel.Column, where zset.Filter) (sq.SQL, int64) {
	var files []parquetio.Staged
	loaded, size := w.load(func() (rest array.RecordReader, err error) {
		if bulk, ok := table.(stager); ok && len(names) > 0 && !w.noBulk {
			files, rest, err = bulk.Stage(w.ctx, w.kernel.Scratch(), names, where)
			return rest, err
		}
		return table.Rows(w.ctx, names, where)
	}, columns, nil)
	if len(files) == 0 || w.err != nil {
		return loaded, size
	}
	var parts []sq.SQL
	if size > 0 {
		parts = append(parts, "(FROM "+loaded+")")
	}
	// Files are read together if they name the columns alike, and all or none have deletes.
	alike := map[sq.SQL][]parquetio.Staged{}
	for _, file := range files {
		kind := sq.Ident(file.Columns...) + sq.Int(min(len(file.Deleted), 1))
		alike[kind] = append(alike[kind], file)
		w.staged = append(w.staged, file.Path, file.Location)
	}
	for _, kind := range slices.Sorted(maps.Keys(alike)) {
		parts = append(parts, w.readStaged(alike[kind], columns))
	}
	return sq.UnionAllByName(parts...), unknown
}

func (w *workspace) readStaged(files []parquetio.Staged, columns []kernel.Column) sq.SQL {
	paths := sq.Each(files, func(file parquetio.Staged) sq.SQL { return sq.String(file.Path) })
	query := sq.Select{From: sq.F("read_parquet([%s], hive_partitioning = false, can_have_nan = true) AS f", sq.List(paths...))}
	for i, column := range columns {
		query.List = append(query.List, sq.As(sq.Cast("f."+sq.Ident(files[0].Columns[i]), column.Type), column.Name))
	}
	// A place is a file's number in the list, and then 40 bits for the position.
	var places []int64
	for i, file := range files {
		for _, position := range file.Deleted {
			places = append(places, int64(i)<<40+position)
		}
	}
	if len(places) > 0 {
		w.readsDeleted = true
		schema := arrow.NewSchema([]arrow.Field{{Name: "place", Type: arrow.PrimitiveTypes.Int64}}, nil)
		deleted, _ := w.load(func() (array.RecordReader, error) {
			return array.NewRecordReader(schema, []arrow.RecordBatch{array.NewRecordBatch(schema, []arrow.Array{parquetio.Int64s(places)}, int64(len(places)))})
		}, []kernel.Column{{Name: "place", Type: sq.BigInt}}, nil)
		query.From += sq.F(" ANTI JOIN %s AS d ON d.place = CAST(f.file_index AS BIGINT) * %s + f.file_row_number", deleted, sq.Int(1<<40))
	}
	return query.SQL()
}

// retryWithoutBulk empties the workspace if it may have failed on a deleted row.
// The kernel can move a filter below the join that drops those.
func (w *workspace) retryWithoutBulk() bool {
	if w.noBulk = w.readsDeleted && errors.Is(w.err, ErrEvaluation); w.noBulk {
		w.reset()
	}
	return w.noBulk
}
