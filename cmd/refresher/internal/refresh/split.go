package refresh

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/lake"
)

// A large refresh in a job is split: see package shards. This file has the life of a split. split_plan.go decides on
// one, exchange.go and shard.go compute a part of it, and gather.go makes one change of the parts, which is checked
// and committed as any other.

// Shards says how a refresh was split.
type Shards struct {
	Key string `json:"key"`
	// By is ranges or hash.
	By    string `json:"by"`
	Count int    `json:"count"`
	// Exchange is set if the shards got their rows through storage.
	Exchange bool `json:"exchange,omitempty"`
	// Computed counts the shards, of the table and of its indexes, and the pieces of exchanges, that this process computed.
	Computed int `json:"computed"`
}

// sharing is an attempt's part in a split.
type sharing struct {
	*shards.Split
	// task is set if the attempt computes one shard. Otherwise it gathers and commits them all.
	task *shards.Task
	// outcomes and gatherer are set once the shards have been asked for, and sealed once their change has passed.
	outcomes shards.Outcomes
	gatherer *attempt
	gathered bool
	sealed   bool
}

// attemptShared is attempt, together with the job's other processes if the work is large, or with other shards of
// a backfill.
func (w refresh) attemptShared(ctx context.Context, s strategy, report *Report) (project.Head, error) {
	if w.Backfill != nil && w.Backfill.Held {
		return w.attemptHeld(ctx, s, report)
	}
	rows := w.rowsToShare(s)
	report.Shards = nil
	if w.Crew == nil || rows < w.Crew.SplitRows {
		return w.attempt(ctx, s, report)
	}
	location, err := w.splitLocation(s)
	if err != nil {
		return project.Head{}, err
	}
	if head, done, err := w.resume(ctx, s, location, report); done || err != nil {
		return head, err
	}
	split, whyNot, err := w.newSplit(ctx, s, rows)
	if err == nil && split != nil {
		split, err = split.Publish(ctx, w.Project.Lake.Storage, location)
	}
	if err != nil {
		return project.Head{}, fmt.Errorf("split the refresh: %w", err)
	}
	if split != nil {
		head, _, err := w.lead(ctx, s, split, report)
		// The query as it is written may succeed where the operators did not.
		if !errors.Is(err, lake.ErrOtherBase) && (s.kind != recompute || !shards.Lasting(err)) {
			return head, err
		}
		whyNot, report.Shards = fmt.Sprint("its shards failed: ", err), nil
	}
	if whyNot != "" {
		report.Reason += "; not split among pods, since " + whyNot
	}
	return w.attempt(ctx, s, report)
}

// resume finishes the split that another process began, if there is one. If that cannot be done, it gets rid
// of it: the fault may have been mended in the sources since.
func (w refresh) resume(
	ctx context.Context, s strategy, location string, report *Report,
) (head project.Head, done bool, err error) {
	split, err := shards.Load(ctx, w.Project.Lake.Storage, location)
	if split == nil {
		return head, false, err
	}
	if w.Project.Clock().Sub(split.Started) > maxAttemptAge || split.Clock.Sub(s.clock.time) > ClockTolerance {
		return head, false, split.Withdraw(ctx)
	}
	head, withdrawn, err := w.lead(ctx, s, split, report)
	if withdrawn && !errors.Is(err, lake.ErrConflict) {
		report.Shards = nil
		report.forgetAttempt()
		report.describe(s, false)
		return head, false, nil
	}
	return head, true, err
}

// lead has the job compute a split's shards, and commits them. After a failure that would come again, the split
// is withdrawn. After any other its finished shards stay, for the next job.
func (w refresh) lead(
	ctx context.Context, s strategy, split *shards.Split, report *Report,
) (head project.Head, withdrawn bool, err error) {
	part := &sharing{Split: split}
	pinned, planned, err := w.asSplit(ctx, s.clock, part)
	if err == nil {
		planned.cost = s.cost
		report.describe(planned, false)
		w.Crew.Invite(ctx, TaskName(w.table.Table), split)
		head, err = pinned.attempt(ctx, planned, report)
	}
	switch {
	case err == nil:
		report.behind, report.asOf = w.isAheadOf(split, s.clock), split.DataTime
		if err := shards.Collect(ctx, w.Project.Lake, w.table.StoredName(), head.Stored.LastSequence()); err != nil {
			w.Project.Log.Warn("the records of shards are left; upkeep deletes them",
				"table", report.Table, "error", err)
		}
		return head, false, nil
	case ctx.Err() != nil, errors.Is(err, lake.ErrUnknownOutcome), errors.Is(err, lake.ErrConflict):
		return head, false, err
	}
	// Another process may have committed the shards, and removed their records from under this one.
	latest, failure := w.Project.ReloadTable(ctx, w.table.Table)
	if failure == nil && latest.Pointer() != w.table.Pointer() {
		return head, false, lake.ErrConflict
	}
	refused := part.gathered && !part.sealed
	if !refused && !shards.Lasting(err) && !errors.Is(err, lake.ErrOtherBase) && !split.Setback(ctx) {
		return head, false, err
	}
	if failure := split.Withdraw(ctx); failure != nil {
		return head, false, errors.Join(err, failure)
	}
	if failure := w.deleteShards(ctx, part); failure != nil {
		w.Project.Log.Warn("the files of shards are left; upkeep deletes them", "table", report.Table, "error", failure)
	}
	return head, true, err
}

// deleteShards removes the files of a split that was withdrawn, unless another process may commit them.
func (w refresh) deleteShards(ctx context.Context, part *sharing) error {
	if part.gatherer == nil {
		return nil
	}
	if discard, err := part.Decide(ctx, shards.Discard); !discard {
		return err
	}
	// A commit takes its verdict away with the rest of the split.
	latest, err := w.Project.ReloadTable(ctx, w.table.Table)
	if err != nil || location(latest.Head) != location(w.table.Head) {
		return err
	}
	storage := w.Project.Lake.Storage
	err = part.DeleteExchange(ctx)
	for _, group := range append(part.outcomes.Indexes, part.outcomes.Rows) {
		for _, o := range group {
			if o != nil {
				err = errors.Join(err, part.gatherer.files.DeletePart(ctx, o.Files),
					o.State.Delete(ctx, storage), o.Deletes.Delete(ctx, storage))
			}
		}
	}
	return err
}

// seal follows the checks of a change. From then on no process deletes the shards' files, and one that
// has done so shows.
func (a *attempt) seal(ctx context.Context) error {
	part := a.strategy.sharing
	if part == nil {
		return nil
	}
	part.sealed = true
	commit, err := part.Decide(ctx, shards.Commit)
	if err == nil && !commit {
		err = lake.ErrOtherBase
	}
	if err != nil {
		return err
	}
	return a.files.CheckAdopted(ctx)
}

// beginFiles starts the attempt's snapshot.
func (w refresh) beginFiles(ctx context.Context, s strategy) (*lake.Attempt, error) {
	t, catalog := w.table, w.Project.Lake.Catalog
	if s.sharing != nil {
		return catalog.BeginAt(ctx, s.sharing.Site, t.StoredName(), t.Base(), t.Layout)
	}
	return catalog.Begin(ctx, t.StoredName(), t.Base(), t.Layout)
}

// compute has the engine do a job, or this attempt's part in it.
func (a *attempt) compute(
	ctx context.Context, engine *delta.Engine, job delta.Refresh, report *Report,
) (*delta.Result, error) {
	switch s := a.strategy; {
	case s.held != nil:
		return a.computeHeld(ctx, engine, job)
	case s.sharing == nil:
	case s.sharing.task == nil:
		return a.gather(ctx, engine, job, report)
	default:
		return a.computeRows(ctx, engine, job, report)
	}
	return engine.Refresh(ctx, job)
}

// catchUp follows the commit of a split that an earlier job began, at that job's snapshots.
func (r *Refresher) catchUp(ctx context.Context, request Request, report *Report) (project.Head, error) {
	// Only a head that is loaded has its state. One that another run has made since may be ahead of this run's pins.
	latest, err := r.Project.ReloadTable(ctx, request.Table)
	if err != nil || latest.Pointer() != request.Table.Pointer() {
		return request.Table.Head, err
	}
	first := *report
	report.forgetAttempt()
	report.behind, report.asOf = false, time.Time{}
	request.Table, request.Backfill, request.CatchUp = latest, nil, false
	head, err := r.refreshUntilSettled(ctx, request, report)
	if err != nil {
		return head, fmt.Errorf("the shards of an earlier job were committed, but catching up failed: %w", err)
	}
	if report.Action != NoChange {
		first.Reason += "; begun by an earlier job, and then caught up: " + report.Reason
	}
	report.Action, report.Reason, report.Shards = first.Action, first.Reason, first.Shards
	report.RowsInserted += first.RowsInserted
	report.RowsDeleted += first.RowsDeleted
	report.Violations = slices.Concat(first.Violations, report.Violations)
	report.Warnings = slices.Concat(first.Warnings, report.Warnings)
	report.Fallback, report.Edit = cmp.Or(report.Fallback, first.Fallback), first.Edit
	return head, nil
}

// Trails reports whether another process's commit is of an earlier job's split, or of some other run, that read
// older snapshots than this job has pinned. That process may die before it catches up, so this one must not yield.
func (r *Refresher) Trails(ctx context.Context, latest *project.Table, request Request) bool {
	record := latest.Record
	if r.Crew == nil || request.ofBackfill() || record == nil || !record.DataTime.Before(r.Clock.Now) ||
		record.Query != r.Project.Definitions.Query(latest.Table) {
		return false
	}
	table, err := r.Project.Plan(ctx, latest, r.Pins)
	if err != nil || len(table.Inputs) != len(record.Sources) {
		return false
	}
	var read []json.RawMessage
	for _, source := range record.Sources {
		read = append(read, source.Position)
	}
	noOlder, newer := compareInputs(table, read)
	return noOlder && newer
}

// TaskName is a table's among the claims of a job.
func TaskName(t *project.Table) string { return project.Digest(t.Key())[:16] }
