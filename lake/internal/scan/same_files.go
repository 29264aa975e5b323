package scan

import (
	"context"
	"maps"

	"github.com/refresher/refresher/delta/zset"
)

// SameFiles implements [zset.Versioned].
func (t *Table) SameFiles(ctx context.Context, other zset.Table, where zset.Filter) (bool, error) {
	version, ok := other.(*Table)
	if !ok {
		return false, nil
	}
	own, err := t.filesFor(ctx, where)
	if err != nil {
		return false, err
	}
	others, err := version.filesFor(ctx, where)
	return err == nil && maps.Equal(own, others), err
}

// filesFor pairs each data file that a filter does not prune with itself, and with each of its delete files.
func (t *Table) filesFor(ctx context.Context, where zset.Filter) (map[[2]fileID]bool, error) {
	tasks, err := t.format.plan(ctx, newCondition(where, t.columnsIn(where)))
	pairs := map[[2]fileID]bool{}
	for _, task := range tasks {
		for _, file := range append([]*File{task.Data}, task.Deletes...) {
			pairs[[2]fileID{task.Data.id(), file.id()}] = true
		}
	}
	return pairs, err
}
