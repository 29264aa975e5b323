package scan

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/parquetio"
)

// A sample is a few neighbouring rows at each of many evenly spaced places.
const (
	samplePlaces = 1024
	sampleRun    = 8
)

// Sample streams some columns of a few thousand rows, deleted ones too. Neighbours in a file mostly stay so.
func (t *Table) Sample(ctx context.Context, columns []string) (array.RecordReader, error) {
	tasks, err := t.Live(ctx)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, task := range tasks {
		total += task.Data.Count()
	}
	step := max(total/samplePlaces, sampleRun)
	positions, next := map[string][]int64{}, (step-sampleRun)/2
	for _, task := range tasks {
		location, rows := task.Data.FilePath(), task.Data.Count()
		for ; next < rows; next += step {
			for position := next; position < min(next+sampleRun, rows); position++ {
				positions[location] = append(positions[location], position)
			}
		}
		next -= rows
	}
	return t.At(ctx, columns, positions)
}

// RowsInFiles counts the rows of the files that may have some which pass a filter, from metadata.
func (t *Table) RowsInFiles(ctx context.Context, where zset.Filter) (rows int64, err error) {
	tasks, err := t.format.plan(ctx, newCondition(where, t.columnsIn(where)))
	for _, task := range tasks {
		rows += task.Data.Count()
	}
	return rows, err
}

// At streams some columns of the rows at sorted positions, by the location of their data file.
func (t *Table) At(ctx context.Context, columns []string, positions map[string][]int64) (array.RecordReader, error) {
	out, err := t.output(columns, false)
	if err != nil {
		return nil, err
	}
	tasks, err := t.Live(ctx)
	if err != nil {
		return nil, err
	}
	tasks = only(tasks, func(task Task) bool { return len(positions[task.Data.FilePath()]) > 0 })
	if len(tasks) < len(positions) {
		return nil, fmt.Errorf("%d of the files to read are not the table's", len(positions)-len(tasks))
	}
	return parquetio.Stream(ctx, out.schema, false, func(ctx context.Context, sink *parquetio.Sink) error {
		return sink.Each(ctx, len(tasks), func(ctx context.Context, i int) error {
			data := tasks[i].Data
			p := pass{data: data, only: positions[data.FilePath()], absent: func(int64) sides { return before }}
			return t.read(ctx, sink, out, p)
		})
	}), nil
}

// Uncommitted streams some columns of data files that a snapshot is about to add.
func (t *Table) Uncommitted(
	ctx context.Context, columns []string, entries []iceberg.ManifestEntry,
) (array.RecordReader, error) {
	out, err := t.output(columns, false)
	if err != nil {
		return nil, err
	}
	tasks := make([]Task, len(entries))
	for i, entry := range entries {
		tasks[i].Data = newFile(nil, entry)
	}
	return t.stream(ctx, out, tasks, condition{}, false), nil
}
