package asof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/lake"
)

// Options say which snapshots are wanted. With the zero value they are the current ones.
type Options struct {
	// At leaves out what was committed later.
	At time.Time
	// Consistent goes back, where it must, to snapshots that rest on the same snapshots of their sources.
	Consistent bool
	// Through, if set, is asked of each independent table whether to follow it to its sources all the same.
	Through func(*config.Table) bool
}

// Table is a table or a source that is to be read, and the place that names it.
type Table struct {
	Name []string
	At   config.Position
}

// Choose returns a snapshot for each of some tables, none of which is a view.
func Choose(
	ctx context.Context, p *project.Project, pins *project.Pins, tables []Table, options Options,
) ([]*lake.Snapshot, error) {
	g := &graph{
		project: p, pins: pins, options: options,
		byName: map[string]*node{}, byID: map[string]*node{}, seen: map[string]bool{},
	}
	if options.Consistent {
		// Readers are loaded before their roots, so that a root has every snapshot that they have read.
		defined := slices.DeleteFunc(slices.Clone(tables), func(t Table) bool { return !g.follows(t.Name) })
		if err := g.loadFollowed(ctx, defined, true); err != nil {
			return nil, err
		}
		if err := g.loadUndefined(ctx, tables); err != nil {
			return nil, err
		}
	}
	chosen := make([]*lake.Snapshot, len(tables))
	for i, t := range tables {
		var err error
		if chosen[i], err = g.newest(ctx, t); err != nil {
			return nil, err
		}
	}
	if !options.Consistent {
		return chosen, nil
	}
	return g.consistent(ctx, tables, chosen)
}

// newest is the last snapshot of a table that the options allow.
func (g *graph) newest(ctx context.Context, t Table) (*lake.Snapshot, error) {
	current, err := g.pins.Snapshot(ctx, t.At, t.Name)
	if err != nil || g.options.At.IsZero() {
		return current, err
	}
	past, err := current.AsOf(g.options.At)
	if err == nil {
		return past, nil
	}
	err = fmt.Errorf("read %s as of %s: %w",
		g.project.Definitions.Spelled(t.Name), g.options.At.UTC().Format(time.RFC3339Nano), err)
	if _, tooEarly := errors.AsType[*lake.TooEarlyError](err); tooEarly {
		err = fmt.Errorf("%w; choose a later time", err)
	}
	return nil, err
}

// consistent moves the newest snapshots of some tables back to their common point.
func (g *graph) consistent(ctx context.Context, tables []Table, newest []*lake.Snapshot) ([]*lake.Snapshot, error) {
	named := make([]*node, len(tables))
	for i, t := range tables {
		named[i] = g.node(ctx, t.Name, "")
		g.startAt(named[i], newest[i])
	}
	chosen := make([]*lake.Snapshot, len(tables))
	var claims map[*node]claim
	err := g.link(ctx)
	if err == nil {
		claims, err = g.agree(ctx)
	}
	for i := 0; err == nil && i < len(named); i++ {
		chosen[i], err = g.snapshotOf(ctx, named[i], newest[i], claims)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s consistently: %w", listOf(g.named), err)
	}
	return chosen, nil
}

func (g *graph) snapshotOf(
	ctx context.Context, n *node, newest *lake.Snapshot, claims map[*node]claim,
) (*lake.Snapshot, error) {
	c, claimed := claims[n]
	if n.linked {
		c, _ = n.needs(n, n.revisions[0])
	}
	// With the same rows, the newest may still have other columns.
	if !claimed || keyOf(c.Version) == keyOf(newest.Version()) || !n.linked && n.same(c.Version, newest.Version()) {
		return newest, nil
	}
	snapshot, err := g.open(ctx, n, c)
	if isLost(err) {
		return nil, fmt.Errorf("%s no longer has the snapshot that %s rests on (%w); %s",
			n.name, c.by.name, err, g.advice())
	}
	return snapshot, err
}

// open returns the snapshot of a table that a claim is of.
func (g *graph) open(ctx context.Context, n *node, c claim) (*lake.Snapshot, error) {
	snapshot, err := n.current.AtVersion(c.Version)
	if !isLost(err) {
		return snapshot, err
	}
	// Its files may be left, and the reader's record leads to them.
	record, failure := g.project.Lake.RecordOf(ctx, c.in.Revision)
	if failure != nil {
		return nil, failure
	} else if record == nil {
		return nil, err
	}
	for _, read := range record.Sources {
		if keyOf(lake.VersionAt(read.Position)) == keyOf(c.Version) {
			if snapshot, err = n.current.At(read.Position); err == nil {
				err = snapshot.CheckKept(ctx)
			}
			break
		}
	}
	return snapshot, err
}

func isLost(err error) bool {
	_, lost := errors.AsType[*lake.HistoryLostError](err)
	return lost
}
