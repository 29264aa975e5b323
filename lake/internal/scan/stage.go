package scan

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/lake/internal/damage"
)

// leastStagedRows is the size from which a file repays a copy.
const leastStagedRows = 16 << 10

// Stage is Rows for a reader that wants most of the table, and reads Parquet
// faster itself. Large, plain files are copied into a folder. The stream has the
// rows of the other files.
func (t *Table) Stage(
	ctx context.Context, folder string, columns []string, where zset.Filter,
) ([]zset.Staged, array.RecordReader, error) {
	out, err := t.output(columns, false)
	if err != nil {
		return nil, nil, err
	}
	wanted := newCondition(where, t.columnsIn(where))
	wanted.read = out.columns
	tasks, err := t.format.plan(ctx, wanted)
	if err != nil {
		return nil, nil, err
	}
	var staged []zset.Staged
	var rest []Task
	// A few files at a time, since each makes several large requests at once.
	for some := range slices.Chunk(tasks, 8) {
		copies, err := inParallel(ctx, some, func(ctx context.Context, task Task) (zset.Staged, error) {
			return t.stage(ctx, folder, task, out.columns)
		})
		if err != nil {
			return nil, nil, err
		}
		for i, file := range copies {
			if t.examined.Add(file.Rows); file.Path != "" {
				staged = append(staged, file)
			} else {
				rest = append(rest, some[i])
			}
		}
	}
	return staged, t.stream(ctx, out, rest, wanted, false), nil
}

// stage returns nothing for a file that is left to the stream.
func (t *Table) stage(ctx context.Context, folder string, task Task, columns []column) (staged zset.Staged, err error) {
	if task.Data.Count() < leastStagedRows || slices.ContainsFunc(task.Deletes, (*File).isEquality) {
		return staged, nil
	}
	opened, err := t.files.open(ctx, task.Data, false)
	if err != nil {
		return staged, err
	}
	bound, err := t.format.bind(ctx, task.Data, opened, columns)
	if err != nil || !opened.Stageable(bound) {
		return staged, err
	}
	if staged, err = opened.Stage(ctx, folder, bound); err != nil {
		return staged, damage.OfParquet(err)
	}
	deleted, err := t.deletedBits(ctx, task)
	if err == nil && !deleted.IsEmpty() {
		staged.Deleted = func(ctx context.Context) ([]int64, error) { return t.Deleted(ctx, task) }
	}
	return staged, err
}
