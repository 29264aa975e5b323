package rel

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

// ReadMost is for reading most of a source. Files that the source stages go to the
// kernel's own reader, which filters and joins as it reads, and so needs no table in
// between. It returns a table or query, and its size if that is known.
func (w *Workspace) ReadMost(
	source zset.Source,
	names []string,
	columns []kernel.Column,
	where zset.Filter,
) (sq.SQL, int64) {
	var files []zset.Staged
	loaded, size := w.Load(func() (rest array.RecordReader, err error) {
		if len(names) > 0 && !w.noBulk {
			files, rest, err = source.Stage(w.Ctx, w.kernel.Scratch(), names, where)
			return rest, err
		}
		return source.Rows(w.Ctx, names, where)
	}, columns, nil)
	if len(files) == 0 || w.Err != nil {
		return loaded, size
	}
	var parts []sq.SQL
	if size > 0 {
		parts = append(parts, "(FROM "+loaded+")")
	}
	// Files are read together if they name the columns alike, and all or none have deletes.
	alike := map[sq.SQL][]zset.Staged{}
	for _, file := range files {
		kind := sq.Ident(file.Columns...)
		if file.Deleted != nil {
			kind += " with deletes"
		}
		alike[kind] = append(alike[kind], file)
		w.staged = append(w.staged, file.Path, file.Location)
	}
	for _, kind := range slices.Sorted(maps.Keys(alike)) {
		parts = append(parts, w.readStaged(alike[kind], columns))
	}
	return sq.UnionAllByName(parts...), UnknownSize
}

func (w *Workspace) readStaged(files []zset.Staged, columns []kernel.Column) sq.SQL {
	paths := sq.Each(files, func(file zset.Staged) sq.SQL { return sq.String(file.Path) })
	from := sq.F("read_parquet([%s], hive_partitioning = false, can_have_nan = true) AS f", sq.List(paths...))
	query := sq.Select{From: from}
	for i, column := range columns {
		query.List = append(query.List, sq.As(sq.Cast("f."+sq.Ident(files[0].Columns[i]), column.Type), column.Name))
	}
	if files[0].Deleted != nil {
		w.readsDeleted = true
		deleted, _ := w.Load(func() (array.RecordReader, error) { return deletedAddresses(w.Ctx, files), nil },
			[]kernel.Column{{Name: "address", Type: sq.BigInt}}, nil)
		query.From += sq.F(" ANTI JOIN %s AS d ON d.address = CAST(f.file_index AS BIGINT) * %s + f.file_row_number",
			deleted, sq.Int(1<<positionBits))
	}
	return query.SQL()
}

// A row's address is its file's number in the list, and then positionBits for its position.
const positionBits = 40

// deletedAddresses holds the positions of one file at a time.
func deletedAddresses(ctx context.Context, files []zset.Staged) array.RecordReader {
	const batchRows = 64 << 10
	schema := arrow.NewSchema([]arrow.Field{{Name: "address", Type: arrow.PrimitiveTypes.Int64}}, nil)
	return parquetio.Stream(ctx, schema, true, func(ctx context.Context, sink *parquetio.Sink) error {
		for number, file := range files {
			positions, err := file.Deleted(ctx)
			if err != nil {
				return err
			}
			for some := range slices.Chunk(positions, batchRows) {
				addresses := make([]int64, len(some))
				for i, position := range some {
					addresses[i] = int64(number)<<positionBits + position
				}
				if err := sink.Emit(ctx, []arrow.Array{parquetio.Int64s(addresses)}, len(some)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// RetryWithoutBulk empties the workspace if it may have failed on a deleted row.
// The kernel can move a filter below the join that drops those.
func (w *Workspace) RetryWithoutBulk() bool {
	if w.noBulk = w.readsDeleted && errors.Is(w.Err, ErrEvaluation); w.noBulk {
		w.reset()
	}
	return w.noBulk
}
