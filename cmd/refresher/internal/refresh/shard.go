package refresh

import (
	"context"
	"errors"
	"slices"

	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/expect"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/state"
)

// deletesName is the arrangement in which shards hand on the positions of the rows to delete. A data file has one
// delete file, so only the commit can write those.
const deletesName = "deletes"

// Help computes shards of the split at a location, which another process leads, until all are done. The table
// must have been loaded after the split was made.
func (r *Refresher) Help(ctx context.Context, request Request, location string, report *Report) error {
	split, err := shards.Load(ctx, r.Project.Lake.Storage, location)
	if split == nil {
		return err
	}
	table, err := r.Project.Plan(ctx, request.Table, r.Pins)
	if err != nil {
		return err
	}
	w, s := refresh{r, request, table}, strategy{kind: rebuild}
	if !split.Rebuild {
		s.kind = incremental
	}
	// The table has moved on, or this process has another definition of it.
	if own, err := w.splitLocation(s); own != location || err != nil {
		return err
	}
	if !split.Rebuild && table.Record == nil {
		return table.Damage
	}
	if w, s, err = w.asSplit(ctx, reading{}, &sharing{Split: split}); err != nil {
		return err
	}
	_, err = w.work(ctx, s, report)
	// The commit deletes the records of the shards, which a slow process may still be reading.
	if _, reported := errors.AsType[*shards.Failure](err); reported || errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// work takes part in a split until all its shards are done.
func (w refresh) work(ctx context.Context, s strategy, report *Report) (shards.Outcomes, error) {
	split := s.sharing.Split
	outcomes, err := w.Crew.Work(ctx, split, func(ctx context.Context, task shards.Task) (*shards.Outcome, error) {
		own := s
		own.sharing = &sharing{Split: split, task: &task}
		defer w.announce(own)()
		var outcome *shards.Outcome
		err := delta.WithinMemory(ctx, func(ctx context.Context) (err error) {
			outcome, err = w.computeShard(ctx, own)
			return err
		})
		return outcome, err
	})
	if report.Shards == nil {
		report.Shards = new(Shards)
	}
	*report.Shards = Shards{
		Key: split.Key, By: "ranges", Count: split.Division.Shards, Exchange: len(split.Division.Exchanged) > 0,
		Computed: report.Shards.Computed + outcomes.Own,
	}
	if len(split.Division.Bounds) == 0 {
		report.Shards.By = "hash"
	}
	return outcomes, err
}

// computeShard writes the files of one task. They stay unless it fails.
func (w refresh) computeShard(ctx context.Context, s strategy) (*shards.Outcome, error) {
	a, err := w.begin(ctx, s)
	if err != nil {
		return nil, err
	}
	defer a.discard(ctx)
	outcome := new(shards.Outcome)
	switch task := s.sharing.task; {
	case task.IsPiece:
		err = a.exchangePiece(ctx, outcome)
	case task.Index > 0:
		err = a.indexShard(ctx)
	default:
		err = a.rowsShard(ctx, outcome)
	}
	outcome.State, a.published = a.arrangements.Part(), err == nil && ctx.Err() == nil
	return outcome, err
}

func (a *attempt) rowsShard(ctx context.Context, outcome *shards.Outcome) (err error) {
	var report Report
	if err := a.evaluate(ctx, &report); err != nil {
		return err
	}
	change := a.change
	outcome.Inserted, outcome.Deleted = change.Inserted, change.Deleted
	outcome.Recomputed, outcome.RowsRead = change.Recomputed, report.RowsRead
	if a.passesAlone(ctx) {
		outcome.Passed = a.table.Expect.Digest()
	}
	a.progress("writing")
	inserts, err := change.Inserts(ctx)
	if err != nil {
		return err
	}
	outcome.Files, err = a.files.WritePart(ctx, inserts)
	if inserts.Release(); err != nil {
		return err
	}
	if outcome.Deletes, err = a.handOnDeletes(ctx); err != nil || a.strategy.sharing.task.Number > 0 {
		return err
	}
	if a.strategy.kind == incremental {
		outcome.Metadata = a.operatorMetadata // What one shard examined says little of the whole.
		return nil
	}
	outcome.Metadata = change.Metadata
	outcome.Indexes, err = a.divideIndexes(ctx, change.Metadata)
	return err
}

// computeRows has the engine do the task's shard of a job.
func (a *attempt) computeRows(
	ctx context.Context, engine *delta.Engine, job delta.Refresh, report *Report,
) (_ *delta.Result, err error) {
	job.Shard = &a.strategy.sharing.task.Shard
	if job.Exchange, err = a.exchanged(); err != nil {
		return nil, err
	}
	defer func() { report.RowsRead += job.Exchange.RowsRead() }()
	return engine.Refresh(ctx, job)
}

// passesAlone reports whether a shard of a first build meets the table's expectations, and no other shard can
// change that. If all do, the commit need not read their rows. Otherwise it is the one to find fault.
func (a *attempt) passesAlone(ctx context.Context) bool {
	if !a.strategy.first || a.table.Expect.Digest() == "" {
		return false
	}
	expectations, err := a.Project.Expectations(ctx, a.table)
	spansShards := func(test expect.Test) bool {
		return test.Unique != nil && !slices.Contains(test.Unique, a.strategy.sharing.Column)
	}
	if err != nil || slices.ContainsFunc(expectations.Tests, spansShards) {
		return false
	}
	violations, err := expect.Violations(a.change, expectations, nil, false, a.strategy.clock.time)
	return err == nil && len(violations) == 0
}

func (a *attempt) handOnDeletes(ctx context.Context) (state.Part, error) {
	if a.change.Deleted == 0 {
		return state.Part{}, nil
	}
	positions, err := a.change.Deletes(ctx)
	if err != nil {
		return state.Part{}, err
	}
	defer positions.Release()
	runs := a.newDeletes()
	err = runs.Add(ctx, deletesName, 0, positions)
	return runs.Part(), err
}

func (a *attempt) newDeletes() *state.Attempt {
	return state.Begin(a.Project.Lake.Storage, a.strategy.sharing.In(deletesName), nil, a.files.Sequence())
}

// divideIndexes plans the shards of each index that a build wants.
func (a *attempt) divideIndexes(ctx context.Context, wanted delta.Metadata) (divisions []delta.Division, _ error) {
	for _, split := range wanted.IndexSplits() {
		rows := a.table.Inputs[a.table.Plan.SourceUnder(split)].Snapshot.Size()
		division, _, err := a.divide(ctx, a.strategy.sharing.Split, split, a.samples(a.strategy, rows), rows)
		if err != nil {
			return nil, err
		}
		divisions = append(divisions, division)
	}
	return divisions, nil
}

func (a *attempt) indexShard(ctx context.Context) error {
	a.progress("indexing")
	engine, err := a.Project.Kernels.Engine()
	if err != nil {
		return err
	}
	task := a.strategy.sharing.task
	job := delta.Refresh{Plan: a.table.Plan, State: a.arrangements, Metadata: task.Metadata, Shard: &task.Shard}
	if job.Sources, err = withoutChange(ctx, a.table.Inputs, nil); err != nil {
		return err
	}
	if job.Exchange, err = a.exchanged(); err != nil {
		return err
	}
	return engine.BuildIndex(ctx, job, task.Index-1)
}
