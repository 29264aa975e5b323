package refresh

import (
	"context"

	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/state"
)

func (a *attempt) newExchange() *state.Attempt {
	var rows int64
	for _, in := range a.table.Inputs {
		rows = max(rows, in.Snapshot.Size())
	}
	// Each piece has a stretch for each shard.
	count := int64(a.strategy.sharing.task.Shards)
	return state.BeginScratch(a.Project.Lake.Storage, a.strategy.sharing.Exchange(), rows/count/count)
}

// exchangePiece reads the task's piece of the sources, and stores its rows by the shard that they belong to.
func (a *attempt) exchangePiece(ctx context.Context, outcome *shards.Outcome) error {
	a.progress("exchanging")
	engine, err := a.Project.Kernels.Engine()
	if err != nil {
		return err
	}
	task, runs := a.strategy.sharing.task, a.newExchange()
	job := delta.Refresh{
		Plan: a.table.Plan, Strategy: delta.Rebuild, State: a.arrangements, Exchange: runs, Shard: &task.Shard,
		Now: a.strategy.clock.time,
	}
	for _, in := range a.table.Inputs {
		job.Sources = append(job.Sources, zset.Unchanged(in.Snapshot.Piece(task.Number, task.Shards)))
	}
	if err := engine.Exchange(ctx, job); err != nil {
		runs.Abort(ctx)
		return err
	}
	outcome.Exchanged, outcome.RowsRead = runs.Part(), rowsRead(job)
	return nil
}

// exchanged has the runs of all the pieces that the task's shard reads.
func (a *attempt) exchanged() (*state.Attempt, error) {
	runs := a.newExchange()
	for _, piece := range a.strategy.sharing.task.Pieces {
		if err := runs.AddPart(piece.Exchanged); err != nil {
			return nil, err
		}
	}
	return runs, nil
}
