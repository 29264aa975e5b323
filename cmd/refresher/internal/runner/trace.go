package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/internal/kernel"
)

// startTracing records the runs that were killed, marks the tables that are to go last, and starts this run's trace.
func (r *run) startTracing(ctx context.Context) {
	if _, err := r.Lake.InState(); err != nil || r.options.DryRun {
		return
	}
	j := r.schedule.Journal
	others, err := j.Others(ctx, r.Lake.StorageTime)
	if err != nil && !errors.Is(err, ctx.Err()) {
		r.Log.Warn("going on without knowing whether a run was killed", "error", err)
	}
	for _, killed := range others.Killed {
		if keys := killed.Keys(); len(keys) > 0 {
			r.Log.Warn("an earlier run was killed; the tables that were under way go last, one at a time",
				"tables", strings.Join(keys, ", "), "at", killed.Time.Format(time.RFC3339))
		}
		r.Lake.AppendJournal(ctx, j, killed.Record())
	}
	// The pods of one job hand such tables over by their claims.
	others.Unsure = slices.DeleteFunc(others.Unsure, func(t journal.Trace) bool {
		return t.Job != "" && t.Job == r.options.Job
	})
	for table, t := range r.tasks {
		summary := j.Table(table.Key())
		t.kills, t.untried = summary.Kills, summary.Definition != r.schedule.edition(table)
		t.late = ranAway(summary) || slices.ContainsFunc(others.Unsure, func(trace journal.Trace) bool {
			return slices.Contains(trace.Keys(), table.Key())
		})
	}
	r.tracer = j.Tracer(ctx, r.options.Job, func() time.Time { return r.Clock().Add(r.shift) })
}

// stopTracing returns the traces that end with the run.
func (r *run) stopTracing() []string {
	if r.tracer == nil {
		return nil
	}
	return r.tracer.Stop()
}

func (r *run) underWay(t *task, landing string) journal.UnderWay {
	return journal.UnderWay{
		Table: t.table.Key(), Definition: r.schedule.edition(t.table), Landing: landing, Suspect: t.kills > 0,
	}
}

// trace puts a table in the trace from the first call of start until end. A refresh that finds nothing to do
// calls no start, and so costs no request.
func (r *run) trace(t *task) (start func(), end func(failure error)) {
	if r.tracer == nil {
		return func() {}, func(error) {}
	}
	leave := func() {}
	var once sync.Once
	start = func() { once.Do(func() { leave = r.tracer.Begin(t.waits, r.underWay(t, "")) }) }
	if t.untried || t.kills > 0 {
		start() // Planning may be what kills the process.
	}
	return start, func(failure error) {
		once.Do(func() {}) // A start that comes later does nothing.
		// A query that was given up may still use up the memory, and the next table is not to blame for that.
		if failure == nil || kernel.Abandoned() == 0 {
			leave()
		}
	}
}

// traceLanding puts the readers of some sources in the trace while those are landed as one.
func (r *run) traceLanding(sources ...*config.Source) (end func()) {
	if r.tracer == nil {
		return func() {}
	}
	var readers []journal.UnderWay
	for _, table := range r.schedule.Graph.Tables {
		for _, source := range r.sourcesOf(table) {
			if t := r.tasks[table]; t.rest == nil && slices.Contains(sources, source) {
				readers = append(readers, r.underWay(t, source.Name.String()))
			}
		}
	}
	return r.tracer.Begin(nil, readers...)
}
