package refresh

import (
	"context"
	"fmt"
	"time"
)

// RunOptions select and steer a run.
type RunOptions struct {
	// Tables are refreshed together with their ancestors. Empty means all.
	Tables []string
	// Now replaces the wall clock as the time that queries see.
	Now time.Time
	// DryRun reports what would be done, and writes nothing.
	DryRun bool
	// Backfill rebuilds the named tables, though not their ancestors.
	Backfill bool
	// AllowDeletes lets a refresh delete more rows than max_delete_fraction.
	AllowDeletes bool
}

// run is a Project at one reading of the clock.
type run struct {
	*Project
	now      time.Time
	dryRun   bool
	backfill map[*target]bool

	allowDeletes bool
}

// Run refreshes tables, and reports on each as it ends. The failure of a table
// is in its report; an error means that nothing was attempted.
func (p *Project) Run(ctx context.Context, options RunOptions, report func(Report)) error {
	p.writing = !options.DryRun
	// Targets come first. With sources pinned first, a slow run could load a
	// target that a faster one had already moved past those pins.
	targets, err := p.withAncestors(ctx, options.Tables)
	if err != nil {
		return err
	}
	r := &run{Project: p, now: p.now(options.Now), dryRun: options.DryRun, backfill: map[*target]bool{}, allowDeletes: options.AllowDeletes}
	if options.Backfill {
		named, err := p.named(options.Tables)
		if err != nil {
			return err
		}
		for _, t := range named {
			r.backfill[t] = true
		}
	}
	p.pinRoots(ctx, targets)
	for _, t := range targets {
		report(r.visit(t.counted(ctx), t))
	}
	return nil
}

// now is the time that queries see, at the precision of a timestamp column.
func (p *Project) now(given time.Time) time.Time {
	if given.IsZero() {
		given = p.env.Clock()
	}
	return given.UTC().Truncate(time.Microsecond)
}

// visit refreshes a table unless something stands in the way, and accounts for it.
func (r *run) visit(ctx context.Context, t *target) Report {
	started := r.env.Clock()
	report := Report{Table: t.Name.String(), Recomputed: []string{}}
	switch blocker := r.blocker(t); {
	case t.failure != nil:
	case blocker != nil:
		t.failure = blocker.failure
		report.Action, report.Reason = Skipped, fmt.Sprintf("it reads %s, which was not refreshed", blocker.Name)
	case ctx.Err() != nil:
		t.failure = context.Cause(ctx)
		report.Action, report.Reason = Skipped, "the run was interrupted"
	default:
		t.failure = r.refreshUntilSettled(ctx, t, &report)
	}
	if t.failure != nil && report.Action != Skipped {
		report.Err = t.failure
		if ctx.Err() != nil {
			report.Err = fmt.Errorf("interrupted: %w", context.Cause(ctx))
		}
		report.Action, report.Reason = Failed, report.Err.Error()
		report.RowsInserted, report.RowsDeleted = 0, 0
	}
	switch {
	case t.failure == nil && !t.pending && !t.dataTime.IsZero():
		report.DataTime = &t.dataTime
	case t.record != nil:
		report.DataTime = &t.record.DataTime
	}
	report.BytesRead, report.BytesWritten, report.Requests = t.traffic.BytesRead(), t.traffic.BytesWritten(), t.traffic.Requests()
	report.DurationMS = r.env.Clock().Sub(started).Milliseconds()
	return report
}
