package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/cmd/refresher/internal/owner"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/cmd/refresher/internal/source"
	"github.com/refresher/refresher/cmd/refresher/internal/sourceindex"
	"github.com/refresher/refresher/internal/scratch"
)

// Options select and steer a run.
type Options struct {
	// Tables are refreshed together with their ancestors, up to those that are independent. Empty means all.
	Tables []string
	// Now replaces the host's clock as the time that queries and schedules see.
	Now time.Time
	// Force refreshes tables that are not due or are backing off.
	Force bool
	// DryRun reports what would be done, and writes nothing.
	DryRun bool
	// AllowDeletes lifts max_delete_fraction and the guard of irreplaceable rows.
	AllowDeletes bool
	// Job is shared by the processes that are to split one run between them.
	Job string
	// Sharing is zero but in tests.
	Sharing shards.Limits
}

// run is a project at one reading of the clock.
type run struct {
	*project.Project
	options   Options
	schedule  Schedule
	refresher *refresh.Refresher
	// shift is how far Options.Now is from the host's clock.
	shift time.Duration
	tasks map[*project.Table]*task
	// job is nil unless other processes share the run.
	job *job
	// tracer is nil in a dry run and in a backfill.
	tracer *journal.Tracer
}

// Run refreshes the tables that are due, and reports on all, upstream first. The
// failure of a table is in its report; an error means that nothing was attempted.
func Run(ctx context.Context, p *project.Project, options Options, report func(refresh.Report)) error {
	r, err := start(ctx, p, options)
	if err != nil {
		return err
	}
	defer r.close()
	r.startTracing(ctx)
	if options.Job != "" && !options.DryRun {
		if err := r.join(ctx, r.findDue); err != nil {
			if ended := r.stopTracing(); ended != nil {
				r.keep(ctx, journal.Run{Ended: ended})
			}
			return err
		}
		defer r.job.board.Close()
	} else {
		r.findDue()
		r.refresher.Pins.PinRoots(ctx, r.pinnedFor(r.stages()[0]))
	}
	if !options.DryRun {
		r.refresher.Indexes = sourceindex.Open(ctx, p)
	}
	entries := r.walk(ctx, func(t *task) { report(t.report) })
	now := r.refresher.Clock.Now
	var keeping sync.WaitGroup
	keeping.Go(func() { r.keep(ctx, journal.Run{Started: now, Entries: entries, Ended: r.stopTracing()}) })
	r.refresher.Indexes.Settle(ctx, now.Add(-r.shift))
	keeping.Wait()
	return nil
}

// Pass is a run that refreshes its tables whether or not they are due, and backfills some.
type Pass struct {
	Options
	// These are by the table's key. Backfills and CatchUp are as in a [refresh.Request].
	Backfills         map[string]*refresh.Backfill
	CatchUp           map[string]bool
	DespiteSuspension map[string]bool
}

// Run loads and pins afresh, and reports on each table with its key, upstream first. The failure is also set for
// a table that was skipped because of a failure.
func (pass Pass) Run(
	ctx context.Context, p *project.Project, report func(key string, report refresh.Report, failure error),
) error {
	p.Heads.Forget(p.Definitions.Tables...)
	r, err := start(ctx, p, pass.Options)
	if err != nil {
		return err
	}
	defer r.close()
	for table, t := range r.tasks {
		if r.schedule.Suspended.Has(table.Name) && !pass.DespiteSuspension[table.Key()] {
			t.rest = suspendedRest(table)
		} else {
			t.request = refresh.Request{Backfill: pass.Backfills[table.Key()], CatchUp: pass.CatchUp[table.Key()]}
		}
	}
	if pass.Job != "" && !pass.DryRun {
		if err := r.join(ctx, func() {}); err != nil {
			return err
		}
		defer r.job.board.Close()
	} else {
		r.refresher.Pins.PinRoots(ctx, r.due())
	}
	if !pass.DryRun {
		r.refresher.Indexes = sourceindex.Open(ctx, p)
	}
	entries := r.walk(ctx, func(t *task) { report(t.table.Key(), t.report, t.failure) })
	r.keep(ctx, journal.Run{Entries: entries})
	r.refresher.Indexes.Settle(ctx, r.refresher.Clock.Now.Add(-r.shift))
	return nil
}

// start loads the tables, and then reads the clock.
func start(ctx context.Context, p *project.Project, options Options) (*run, error) {
	r := &run{
		Project: p, options: options, schedule: Schedule{Definitions: p.Definitions}, tasks: map[*project.Table]*task{},
	}
	var loads sync.WaitGroup
	var unsure, unclaimed, err error
	loads.Go(func() { r.schedule.Journal = p.Lake.LoadJournal(ctx) })
	loads.Go(func() { r.schedule.Suspended, unsure = p.Lake.LoadSuspended(ctx) })
	if !options.DryRun {
		loads.Go(func() { unclaimed = p.Lake.Claim(ctx) })
		loads.Go(func() { scratch.Sweep(os.TempDir()) })
	}
	r.schedule.Graph, err = p.LoadGraph(ctx, options.Tables)
	if loads.Wait(); err != nil {
		return nil, err
	}
	if _, taken := errors.AsType[*owner.TakenError](unclaimed); taken {
		return nil, unclaimed
	}
	// Without a place for state nothing is suspended, and each table says what is amiss.
	if config.IsMistake(unsure) {
		unsure = nil
	}
	for _, table := range r.schedule.Graph.Tables {
		r.tasks[table] = &task{table: table, head: table.Head, failure: cmp.Or(table.Err, unsure, unclaimed)}
	}
	r.leaveUnasked()
	if r.refresher = r.newRefresher(); r.refresher.Clock.Given {
		r.shift = r.refresher.Clock.Now.Sub(p.Clock())
	}
	return r, nil
}

func (r *run) newRefresher() *refresh.Refresher {
	options := r.options
	clock := refresh.Clock{Now: r.Now(options.Now), Given: !options.Now.IsZero(), Storage: r.Lake.StorageTime}
	if options.DryRun {
		// Asking storage would be a write.
		clock.Storage = func(context.Context) (time.Time, error) { return r.Clock(), nil }
	}
	return &refresh.Refresher{
		Project: r.Project, Pins: r.newPins(), Clock: clock, DryRun: options.DryRun, AllowDeletes: options.AllowDeletes,
	}
}

func (r *run) newPins() *project.Pins {
	if r.options.DryRun {
		return r.NewPins(source.DryRun)
	}
	reach := source.Land
	if r.options.AllowDeletes {
		reach = source.LandWithDeletes
	}
	pins := r.NewPins(reach)
	pins.OnLanding(r.traceLanding)
	return pins
}

func (r *run) close() { r.refresher.Pins.Close() }

// keep adds the run to the journal.
func (r *run) keep(ctx context.Context, run journal.Run) {
	if !r.options.DryRun {
		r.Lake.AppendJournal(ctx, r.schedule.Journal, run)
	}
}
