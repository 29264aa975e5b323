package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/landing"
	"github.com/refresher/refresher/cmd/refresher/internal/owner"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/source"
	"github.com/refresher/refresher/cmd/refresher/internal/sourceindex"
	"github.com/refresher/refresher/internal/store"
)

// Options select and steer a preview.
type Options struct {
	// Names are tables, views and sources, each of which stands for its descendants too. Empty means all.
	Names []string
	// Now replaces the host's clock as the time that queries see.
	Now time.Time
	// AsLanded leaves out what is waiting in the files and databases of the sources that were not edited.
	AsLanded bool
}

// preview is one run on an overlay.
type preview struct {
	*project.Project
	graph     *project.Graph
	clock     refresh.Clock
	indexes   *sourceindex.Indexes
	suspended project.Suspended
	// pins are what the run reads, and without what it would read if nothing had been edited.
	pins, without *project.Pins
	edited        map[*project.Table]project.Edited
	// failed has the tables whose next rows are not known, and mixed the keys of those whose baseline is not.
	failed map[*project.Table]bool
	mixed  map[string]bool
	// landedLosses are those of the sources that have been pinned.
	landedLosses []landing.Loss
	shown        []*config.Table
}

// Plan reports on the edited tables and their descendants, upstream first, and then on the stored tables that
// are not defined. The failure of a table is in its Change; an error means that the list is not complete.
func Plan(ctx context.Context, p *project.Project, options Options, report func(Change)) error {
	v := &preview{
		edited: map[*project.Table]project.Edited{}, failed: map[*project.Table]bool{}, mixed: map[string]bool{},
	}
	p, discard, err := p.Overlaid(func(loss landing.Loss) { v.landedLosses = append(v.landedLosses, loss) })
	if err != nil {
		return err
	}
	defer discard()
	if taken, ok := errors.AsType[*owner.TakenError](p.Lake.Claim(ctx)); ok {
		return taken
	}
	graph, named, err := selectTables(ctx, p, options.Names)
	if err != nil {
		return err
	}
	v.Project, v.graph = p, graph
	edited := p.Edited(ctx, graph)
	if err := v.walk(ctx, edited, options, report); err != nil {
		return err
	}
	for _, t := range named {
		if !slices.Contains(v.shown, t) {
			report(newChange(t.Name, refresh.NoChange, "neither it nor a table that it reads was edited"))
		}
	}
	// An environment's run drops the tables that it has no use for.
	if len(options.Names) > 0 || p.Scope != nil {
		return nil
	}
	return reportUndefined(ctx, p, report)
}

// walk visits the edited tables and all that they read, upstream first.
func (v *preview) walk(ctx context.Context, edited []project.Edited, options Options, report func(Change)) (err error) {
	p := v.Project
	v.indexes, v.clock = sourceindex.Open(ctx, p), refresh.Clock{
		Now: p.Now(options.Now), Given: !options.Now.IsZero(),
		// Only a write can ask the real storage for the time.
		Storage: func(context.Context) (time.Time, error) { return p.Clock(), nil },
	}
	// Without a place for state nothing is suspended, and each table says what is amiss.
	if v.suspended, err = p.Lake.LoadSuspended(ctx); err != nil && !config.IsMistake(err) {
		return err
	}
	latest, landed := p.NewPins(source.Preview), p.NewPins(source.AsLanded)
	defer latest.Close()
	defer landed.Close()
	if v.pins, v.without = latest, p.NewPins(source.AsLanded); options.AsLanded {
		v.pins = landed
	}
	defer v.without.Close()
	for _, e := range edited {
		v.edited[e.Table] = e
		for _, definition := range e.Sources {
			v.pins.Borrow(ctx, latest, definition.Name)
		}
	}
	for _, t := range withAncestors(v.graph, edited) {
		change := v.visit(ctx, t)
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted: %w", context.Cause(ctx))
		}
		// An ancestor is of interest only if it stands in the way.
		if _, edited := v.edited[t]; edited || change.stopsRun() {
			v.shown = append(v.shown, t.Table)
			v.hideValues(t, &change)
			report(change)
		}
	}
	return nil
}

// visit previews a table whose upstream tables have been visited.
func (v *preview) visit(ctx context.Context, t *project.Table) Change {
	change := newChange(t.Name, refresh.Skipped, "")
	change.describeEdit(v.edited[t])
	change.Suspended, v.failed[t] = v.suspended.Has(t.Name), true
	for _, upstream := range v.graph.Upstream(t) {
		if v.failed[upstream] && t.Err == nil {
			change.Reason = fmt.Sprintf("it reads %s, whose rows could not be previewed", upstream.Name)
			return change
		}
	}
	err := t.Err
	if err == nil {
		err = v.refresh(ctx, t, &change)
	}
	if err != nil {
		change.fail(err)
	}
	return change
}

// refresh makes a table's next commit on the overlay, and describes it.
func (v *preview) refresh(ctx context.Context, t *project.Table, change *Change) error {
	planned, err := v.PlanInTime(ctx, t, v.pins)
	if err != nil {
		return err
	}
	_, edited := v.edited[t]
	baseline := t.Base()
	if edited {
		baseline = v.baseline(ctx, planned)
	}
	var objections refresh.Objections
	var report refresh.Report
	var traffic store.Counter
	refresher := refresh.Refresher{
		Project: v.Project, Pins: v.pins, Clock: v.clock, Indexes: v.indexes, Preview: &objections,
	}
	started := v.Clock()
	head, err := refresher.Refresh(store.WithCounter(ctx, &traffic), refresh.Request{Table: t, DataTime: v.clock.Now},
		&report)
	if err != nil {
		return err
	}
	change.describeRefresh(planned, report, costOf(report, &traffic, v.Clock().Sub(started)))
	if head.Stored == nil {
		return nil // The first build was withheld.
	}
	v.failed[t] = false
	v.pins.Keep(t.WithHead(head))
	change.describeLandedLosses(v.Definitions, t, v.landedLosses)
	if change.describeObjections(objections); !edited && !change.stopsRun() {
		return nil
	}
	v.Progress(t.Name.String(), "comparing")
	change.IncludesPending = v.mixed[t.Key()] || !edited
	if err := v.compare(ctx, planned, baseline, head.Stored, change); err != nil {
		return fmt.Errorf("compare the new rows with the stored ones: %w", err)
	}
	return nil
}
