package refresh

import (
	"context"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/cmd/refresher/internal/sourceindex"
	"github.com/refresher/refresher/delta"
)

// Refresher refreshes the tables of one run. It is safe for concurrent use.
type Refresher struct {
	Project *project.Project
	Pins    *project.Pins
	Clock   Clock
	// Indexes may be nil.
	Indexes *sourceindex.Indexes
	// Crew is nil unless the run is part of a job, whose processes share large refreshes.
	Crew *shards.Crew
	// DryRun only chooses a strategy.
	DryRun bool
	// AllowDeletes lifts max_delete_fraction and the guard of irreplaceable rows.
	AllowDeletes bool
	// Preview, if set, is told what would have stopped a refresh, which then commits all the same. It is for one
	// table at a time, of a Project that is Overlaid.
	Preview *Objections
}

// Request asks for the refresh of one table.
type Request struct {
	Table *project.Table
	// DataTime is when the oldest root source was pinned.
	DataTime time.Time
	// Backfill is nil in an ordinary refresh.
	Backfill *Backfill
	// CatchUp marks the ordinary refresh that comes before the spans of a backfill. Upkeep waits for those.
	CatchUp bool
	// HasReaders keeps the new files in memory, for other tables of the run.
	HasReaders bool
	// AsCommitted follows the definition of the last commit. It is for a Preview.
	AsCommitted bool
	// Starting, if set, is called when there is work to do, perhaps again or from another goroutine.
	Starting func()
}

// ofBackfill reports a part of a backfill, which has no timeout, and which no other run's refresh can stand in for.
func (r Request) ofBackfill() bool { return r.Backfill != nil || r.CatchUp }

// Backfill recomputes a table although its sources have not changed.
type Backfill struct {
	// Span is the rows to replace, frozen or not. With nil it is all that are not frozen.
	Span *delta.Span
	// Held is set if other processes backfill other spans meanwhile. The span is then computed from the snapshots
	// that the table last read. More is set if further spans follow, which upkeep then waits for.
	Held, More bool
}

// refresh is a request whose table has been planned.
type refresh struct {
	*Refresher
	Request
	table *project.Planned
}

// refresh brings a table up to date with the pinned sources, and returns its new head.
func (r *Refresher) refresh(ctx context.Context, request Request, report *Report) (project.Head, error) {
	head := request.Table.Head
	planned := request.announceIfSlow()
	table, err := r.plan(ctx, request)
	planned()
	if err != nil {
		return head, err
	}
	work := refresh{r, request, table}
	s, err := work.choose(ctx)
	for err == nil {
		report.describe(s, r.DryRun)
		report.Edit = work.describeEdit(s)
		if r.DryRun && s.kind.evaluates() {
			r.Pins.Foresee(table.Table, table.Foreseen())
		}
		if r.DryRun || s.kind == leave {
			break
		}
		var committed project.Head
		failure := delta.WithinMemory(ctx, func(ctx context.Context) (err error) {
			committed, err = work.attemptShared(ctx, s, report)
			return err
		})
		if failure == nil {
			return committed, nil
		}
		s, err = work.chooseAfter(s, failure)
	}
	return head, err
}

// announce calls Starting. A table that only follows the clock is evaluated in idle runs too, which must
// stay cheap, so for that one it waits to see whether the attempt takes long.
func (w refresh) announce(s strategy) (ended func()) {
	if w.Starting == nil || !s.mustCommit {
		return w.announceIfSlow()
	}
	w.Starting()
	return func() {}
}

// announceIfSlow calls Starting if a step that idle runs take too has not ended after a second.
func (r Request) announceIfSlow() (ended func()) {
	if r.Starting == nil {
		return func() {}
	}
	timer := time.AfterFunc(time.Second, r.Starting)
	return func() { timer.Stop() }
}

// attempt carries a strategy out and commits, or leaves the table as it was. Every commit is made here.
func (w refresh) attempt(ctx context.Context, s strategy, report *Report) (head project.Head, err error) {
	defer w.announce(s)()
	defer func() {
		if err != nil {
			report.forgetViolations()
		}
	}()
	a, err := w.begin(ctx, s)
	if err != nil {
		return head, err
	}
	defer a.discard(ctx)
	if s.kind == record {
		return a.commit(ctx)
	}
	if err := w.refuseFutureHost(ctx, s.clock); err != nil {
		return head, err
	}
	if err := a.evaluate(ctx, report); err != nil {
		return head, err
	}
	if !a.worthCommitting() {
		report.Action, report.Reason = NoChange, "the clock moved, but no row changed"
		return w.table.Head, nil
	}
	if err := a.check(ctx, report); err != nil {
		return head, err
	}
	if err := a.seal(ctx); err != nil {
		return head, err
	}
	if err := a.write(ctx); err != nil {
		return head, err
	}
	return a.commit(ctx)
}
