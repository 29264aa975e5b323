package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/zset"
)

// gather has all the shards of a split computed, takes their files into the attempt, and returns their change.
func (a *attempt) gather(
	ctx context.Context, engine *delta.Engine, job delta.Refresh, report *Report,
) (_ *delta.Result, err error) {
	part := a.strategy.sharing
	a.started, part.gatherer = part.Started, a
	if part.outcomes, err = a.work(ctx, a.strategy, report); err != nil {
		return nil, err
	}
	deletes := a.newDeletes()
	all := delta.Gathered{
		Inserts: a.files.Adopted, RowsAt: a.files.StoredAt,
		Deletes: func(ctx context.Context) (array.RecordReader, error) {
			return deletes.Rows(ctx, deletesName, zset.Filter{})
		},
	}
	var recomputed []string
	for _, piece := range part.outcomes.Pieces {
		report.RowsRead += piece.RowsRead
	}
	for _, o := range part.outcomes.Rows {
		err := errors.Join(a.files.Adopt(o.Files), a.arrangements.AddPart(o.State), deletes.AddPart(o.Deletes))
		if err != nil {
			return nil, err
		}
		all.Inserted, all.Deleted = all.Inserted+o.Inserted, all.Deleted+o.Deleted
		recomputed, report.RowsRead = append(recomputed, o.Recomputed...), report.RowsRead+o.RowsRead
	}
	metadata, err := a.adoptIndexes(part.outcomes)
	if err != nil {
		return nil, err
	}
	change, err := engine.Gather(ctx, job.Plan, all)
	if err != nil {
		return nil, err
	}
	change.Metadata, change.Recomputed = metadata, slices.Compact(slices.Sorted(slices.Values(recomputed)))
	part.gathered = true
	return change, nil
}

// adoptIndexes takes in those of which every shard was built, and returns the operators' metadata. An expression
// may fail on a row that the query never asks for. That costs the index, not the refresh.
func (a *attempt) adoptIndexes(outcomes shards.Outcomes) (delta.Metadata, error) {
	var built []int
	for i, parts := range outcomes.Indexes {
		if slices.ContainsFunc(parts, func(o *shards.Outcome) bool { return o == nil || o.Failure != nil }) {
			continue
		}
		for _, o := range parts {
			if err := a.arrangements.AddPart(o.State); err != nil {
				return nil, err
			}
		}
		built = append(built, i)
	}
	return outcomes.Rows[0].Metadata.WithIndexes(built)
}

// shardsPassed reports whether each shard has found its own rows to meet the expectations with a digest.
func (a *attempt) shardsPassed(digest string) bool {
	part := a.strategy.sharing
	unchecked := func(o *shards.Outcome) bool { return o.Passed != digest }
	return part != nil && !slices.ContainsFunc(part.outcomes.Rows, unchecked)
}
