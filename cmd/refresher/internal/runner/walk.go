package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/internal/scratch"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/wait"
)

// task is one table's part in a run. During the walk it belongs to its own goroutine until done is closed,
// and is only read after that.
type task struct {
	table *project.Table
	// rest is set if the run leaves the table alone.
	rest *rest
	// request has what a backfill asks of the table. The rest is filled in when its turn comes.
	request refresh.Request
	// readers are the tables that are due and read it.
	readers []*project.Table
	// kills makes it a suspect, and late has it go after the others without being one: see stages.
	kills int
	late  bool
	// stage is the number of the one that it is in.
	stage int
	// untried is set if no run has ended with its present definition.
	untried bool

	done chan struct{}
	// failure stops the table and its descendants.
	failure error
	// elsewhere is set if another process of the job took the table.
	elsewhere      bool
	head           project.Head
	report         refresh.Report
	started, ended time.Time
	waits          *wait.Meter
}

var errInterrupted = errors.New("interrupted")

// walk visits all tables, stage by stage, and returns the entries that the journal does not have yet.
func (r *run) walk(ctx context.Context, report func(*task)) (entries []journal.Entry) {
	readers := r.schedule.Graph.Readers(r.due())
	for table, t := range r.tasks {
		t.done, t.readers = make(chan struct{}), readers[table]
	}
	stages := r.stages()
	for i, stage := range stages {
		for _, table := range stage {
			r.tasks[table].stage = i
		}
	}
	for i, stage := range stages {
		if i > 0 {
			if len(entries) > 0 {
				// The process may not outlive this stage.
				r.keep(ctx, journal.Run{Started: r.refresher.Clock.Now, Entries: entries})
				entries = nil
			}
			r.refresher.Pins.PinRoots(ctx, r.pinnedFor(stage))
		}
		entries = append(entries, r.walkStage(ctx, stage, report)...)
	}
	return entries
}

// walkStage visits each table as soon as the tables that it reads have ended. It
// reports in the order of the stage, however the work interleaves.
func (r *run) walkStage(ctx context.Context, stage []*project.Table, report func(*task)) (entries []journal.Entry) {
	graph := r.schedule.Graph
	slots := make(chan struct{}, project.AtOnce)
	if r.job != nil {
		// The board has slots of its own, which waiting for another process does not fill.
		slots = make(chan struct{}, len(stage))
	}
	for _, table := range stage {
		go func() {
			t := r.tasks[table]
			defer close(t.done)
			for _, upstream := range graph.Upstream(table) {
				// An independent table may be in a later stage. One that rests must not make its readers wait.
				if other := r.tasks[upstream]; t.rest == nil && other.stage <= t.stage {
					<-other.done
				}
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			r.visit(table.Counted(ctx), t)
		}()
	}
	for _, table := range stage {
		t := r.tasks[table]
		<-t.done
		report(t)
		if t.elsewhere {
			r.Heads.Forget(table.Table)
		} else if !errors.Is(t.failure, refresh.ErrOvertaken) {
			entries = append(entries, r.entry(t))
		}
	}
	return entries
}

// visit refreshes a table unless something stands in the way, and accounts for it.
func (r *run) visit(ctx context.Context, t *task) {
	ctx, t.waits = wait.Metered(ctx)
	t.started = r.Clock()
	report := &t.report
	*report = refresh.Report{Table: t.table.Name.String(), Recomputed: []string{}}
	switch blocker := r.blocker(t); {
	case t.rest != nil:
		report.Action, report.Reason = t.rest.Action, t.rest.Reason
	case t.failure != nil:
	case blocker != nil:
		t.failure = blocker.failure
		report.Action = refresh.Skipped
		report.Reason = fmt.Sprintf("it reads %s, which was not refreshed", blocker.table.Name)
	case ctx.Err() != nil:
		t.failure = context.Cause(ctx)
		report.Action, report.Reason = refresh.Skipped, "the run was interrupted"
	case r.job != nil:
		t.failure = r.share(ctx, t)
	default:
		t.failure = r.refresh(ctx, t, t.table)
	}
	switch {
	case t.failure == nil || report.Action == refresh.Skipped:
	case ctx.Err() != nil:
		report.Fail(fmt.Errorf("%w: %w", errInterrupted, context.Cause(ctx)))
	default:
		report.Fail(scratch.Explain(t.failure))
	}
	if report.DataTime == nil || report.DataTime.IsZero() {
		report.DataTime = nil
		if known := t.head.DataTime(r.schedule.Journal.Table(t.table.Key())); !known.IsZero() {
			report.DataTime = &known
		}
	}
	report.SnapshotID, report.IndependentDataTime = cmp.Or(report.SnapshotID, t.head.SnapshotID()), r.independentTime(t)
	traffic := t.table.Traffic
	report.BytesRead, report.BytesWritten = traffic.BytesRead(), traffic.BytesWritten()
	report.Requests = traffic.Requests()
	waited := t.waits.Total()
	report.DurationMS, report.WaitedMS = max(0, r.Clock().Sub(t.started)-waited).Milliseconds(), waited.Milliseconds()
	t.ended = r.Clock().Add(r.shift)
	if report.Action == refresh.NoChange && !t.elsewhere {
		r.refresher.Pins.KeepIfRead(t.table.WithHead(t.head), t.readers)
	}
}

// refresh takes a task's table from a head that is at least as new as the one that the run loaded.
func (r *run) refresh(ctx context.Context, t *task, from *project.Table) (err error) {
	request := t.request
	request.Table, request.DataTime, request.HasReaders = from, r.refresher.Clock.Now, len(t.readers) > 0
	for _, upstream := range r.schedule.Graph.Upstream(t.table) {
		older := r.tasks[upstream].report.DataTime
		if !upstream.Independent && older != nil && older.Before(request.DataTime) {
			request.DataTime = *older
		}
	}
	start, end := r.trace(t)
	request.Starting = start
	t.head, err = r.refresher.Refresh(ctx, request, &t.report)
	end(err)
	return err
}

// blocker returns an upstream table that failed, was skipped for a failure, or was kept from its first build.
// The failure of an independent table stops no reader.
func (r *run) blocker(t *task) *task {
	if t.rest != nil {
		return nil // It has not waited for them.
	}
	for _, upstream := range r.schedule.Graph.Upstream(t.table) {
		other := r.tasks[upstream]
		unbuilt := other.rest == nil && other.report.Action == refresh.Skipped && other.head.Stored == nil
		if other.failure != nil && !upstream.KeepsOwnPace() || unbuilt {
			return other
		}
	}
	return nil
}

// entry is a table's report as the journal keeps it.
func (r *run) entry(t *task) journal.Entry {
	report := t.report
	e := journal.Entry{
		Table: t.table.Key(), Time: t.ended.UTC(), Action: string(report.Action), Fallback: report.Fallback,
		Reason: store.SecretsIn(r.Definitions.Catalog.Properties).Hide(errors.New(report.Reason)).Error(),
		Commit: t.head.CommitID(), Definition: r.schedule.edition(t.table), Violations: report.Violations,
		SnapshotID: report.SnapshotID,
		Cost: journal.Cost{
			RowsInserted: report.RowsInserted, RowsDeleted: report.RowsDeleted, RowsRead: report.RowsRead,
			BytesRead: report.BytesRead, BytesWritten: report.BytesWritten, Requests: report.Requests,
			DurationMS: report.DurationMS, WaitedMS: report.WaitedMS,
		},
	}
	if report.DataTime != nil {
		e.DataTime = *report.DataTime
	}
	if report.IndependentDataTime != nil {
		e.IndependentDataTime = *report.IndependentDataTime
	}
	if errors.Is(report.Err, errInterrupted) {
		// It is not the table's fault, so it must not lead to a back-off.
		e.Action = string(refresh.Skipped)
	}
	return e
}
