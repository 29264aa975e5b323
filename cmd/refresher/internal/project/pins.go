package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/source"
	"github.com/refresher/refresher/internal/wait"
	"github.com/refresher/refresher/lake"
)

// Pins holds the one snapshot of each table and source that a run reads. It is safe for concurrent use.
//
// A table must be loaded before its sources are pinned. Otherwise a slow run could load a table that a
// faster one had already moved past those pins, and move it backwards.
type Pins struct {
	project *Project
	sources *source.Set
	reach   source.Reach
	// planned has the positions that another process has pinned, if these are to be the same.
	planned map[string][]byte

	mu    sync.Mutex
	byKey map[string]*pin
	// loading has a lock for each key, so that its readers load it once.
	loading map[string]*wait.Lock
}

type pin struct {
	source.Pinned
	// foreseen stands in for the snapshot of a table whose change was only planned.
	foreseen *arrow.Schema
	err      error
	// name is as the catalog or the definition spells it.
	name config.Name
}

// NewPins returns no pins yet. The caller closes them.
func (p *Project) NewPins(reach source.Reach) *Pins {
	return &Pins{
		project: p, sources: p.Sources(), reach: reach,
		byKey: map[string]*pin{}, loading: map[string]*wait.Lock{},
	}
}

// Sources returns the means to open the sources outside the catalog. The caller closes it.
func (p *Project) Sources() *source.Set {
	return source.NewSet(source.Options{
		Config: p.Definitions.Config, Catalog: p.Lake.Catalog, Storage: p.Lake.Storage, Owner: p.Lake.Owner,
		Clock: p.Clock, Log: p.Log, Progress: p.Progress,
		Positions: p.Heads.positions, NeededSnapshots: p.Heads.NeededSnapshots, OnLoss: p.onLoss,
		Scope: p.sourceScope(),
	})
}

// OnLanding has begin called when sources have something to land, and end when that is over.
func (p *Pins) OnLanding(begin func(...*config.Source) (end func())) { p.sources.Landing = begin }

// Close ends the use of the snapshots.
func (p *Pins) Close() { p.sources.Close() }

// Key is the same for the names that share a pin. It tells spellings apart, since a catalog may hold
// both Orders and orders.
func (p *Pins) Key(parts []string) string {
	if d := p.project.Definitions; d.Table(parts) != nil || d.Source(parts) != nil {
		return d.Key(parts)
	}
	return config.NewName(parts...).String()
}

// PinRoots pins, all at once, what some tables read that is not a dynamic table, or is an independent one and not
// among them. What has a pin keeps it.
func (p *Pins) PinRoots(ctx context.Context, tables []*Table) {
	isRoot := func(name []string) bool {
		dynamic := p.project.Definitions.Table(name)
		return dynamic == nil ||
			dynamic.Independent && !slices.ContainsFunc(tables, func(t *Table) bool { return t.Table == dynamic })
	}
	type root struct {
		name   []string
		reader *Table
	}
	var roots []root
	seen := map[string]bool{}
	for _, t := range tables {
		for _, reference := range t.References {
			key := p.Key(reference.Name)
			if t.Err == nil && !seen[key] && isRoot(reference.Name) && p.get(key) == nil {
				seen[key], roots = true, append(roots, root{reference.Name, t})
			}
		}
	}
	var outside []*config.Source
	for _, r := range roots {
		if definition := p.project.Definitions.Source(r.name); definition != nil {
			outside = append(outside, definition)
		}
	}
	p.sources.Expect(ctx, outside)
	pins := make([]*pin, len(roots))
	InParallel(roots, func(i int, r root) { pins[i] = p.load(r.reader.Counted(ctx), r.name) })
	for i, r := range roots {
		p.keep(r.name, pins[i])
	}
}

// Snapshot returns the snapshot of a table or source that is named at a place.
//
// A dynamic table that this run committed is pinned at that commit. Any other is loaded again, unless
// Keep was told of it: its readers may have been loaded after it, and have seen a newer snapshot.
func (p *Pins) Snapshot(ctx context.Context, at config.Position, parts []string) (*lake.Snapshot, error) {
	found, err := p.pin(ctx, at, parts)
	return found.Snapshot, err
}

func (p *Pins) pin(ctx context.Context, at config.Position, parts []string) (*pin, error) {
	found := p.loadOnce(ctx, parts)
	switch {
	case errors.Is(found.err, lake.ErrNotFound):
		return found, p.project.UnknownTable(ctx, at, parts)
	case errors.Is(found.err, lake.ErrAmbiguous):
		return found, at.Errorf("%v", found.err)
	case found.err != nil && !config.IsMistake(found.err):
		return found, fmt.Errorf("load source %s: %w", config.Name(parts), found.err)
	}
	return found, found.err
}

func (p *Pins) loadOnce(ctx context.Context, parts []string) *pin {
	key := p.Key(parts)
	p.mu.Lock()
	if p.loading[key] == nil {
		p.loading[key] = new(wait.Lock)
	}
	loading := p.loading[key]
	p.mu.Unlock()

	if err := loading.Lock(ctx); err != nil {
		return &pin{err: err}
	}
	defer loading.Unlock()
	if found := p.get(key); found != nil {
		return found
	}
	loaded := p.load(ctx, parts)
	if ctx.Err() != nil {
		// One reader's timeout is no failure of the others.
		return &pin{err: ctx.Err()}
	}
	return p.keep(parts, loaded)
}

func (p *Pins) load(ctx context.Context, parts []string) *pin {
	if outside := p.project.Definitions.Source(parts); outside != nil {
		reach := p.reach
		// A database's sources must be of one moment, and need not be read again to find it.
		if p.planned != nil && outside.Type == config.SourcePostgres {
			if reach = source.AsLanded; p.planned[p.Key(parts)] == nil {
				return &pin{err: errors.New("the process that planned the job could not read it"), name: outside.Name}
			}
		}
		pinned, err := p.sources.Open(outside).Pin(ctx, reach)
		return &pin{Pinned: pinned, err: err, name: outside.Name}
	}
	name := config.NewName(p.project.Definitions.Spelled(parts)...)
	table, err := p.project.Lake.Catalog.Resolve(ctx, name)
	if err != nil {
		return &pin{err: err, name: name}
	}
	return pinTable(table)
}

func pinTable(table *lake.Table) *pin {
	snapshot, err := table.Pin()
	return &pin{Pinned: source.Pinned{Snapshot: snapshot}, err: err, name: ConfigName(table.Name())}
}

// keep makes all the spellings of one table share its first pin.
func (p *Pins) keep(parts []string, loaded *pin) *pin {
	p.mu.Lock()
	defer p.mu.Unlock()
	if loaded.err == nil {
		if first := p.byKey[p.Key(loaded.name)]; first != nil {
			loaded = first
		}
		p.byKey[p.Key(loaded.name)] = loaded
	}
	p.byKey[p.Key(parts)] = loaded
	return loaded
}

func (p *Pins) get(key string) *pin {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byKey[key]
}

func (p *Pins) set(key string, to *pin) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byKey[key] = to
}

// Keep makes a table's readers see it at its head.
func (p *Pins) Keep(t *Table) { p.set(t.Key(), pinTable(t.Stored)) }

// KeepIfRead is Keep for a table that needed no commit, if its head is just what each reader last read.
func (p *Pins) KeepIfRead(t *Table, readers []*Table) {
	if t.Stored == nil || len(readers) == 0 || p.get(t.Key()) != nil {
		return
	}
	loaded := pinTable(t.Stored)
	for _, reader := range readers {
		read := p.project.Definitions.Reads(reader.Record, t.Name)
		if loaded.err != nil || len(read) == 0 || !loaded.Snapshot.Unchanged(read[0].Position) {
			return
		}
	}
	p.set(t.Key(), loaded)
}

// Foresee has a table's readers planned against the columns that it would have after a refresh.
func (p *Pins) Foresee(t *Table, schema *arrow.Schema) { p.set(t.Key(), &pin{foreseen: schema}) }

// Positions has the position of each snapshot that is pinned, by Key.
func (p *Pins) Positions() map[string][]byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	positions := map[string][]byte{}
	for key, pinned := range p.byKey {
		if pinned.Snapshot != nil {
			positions[key] = pinned.Snapshot.Position()
		}
	}
	return positions
}

// PinAs is PinRoots at the pins of another process, which are given by their Positions.
func (p *Pins) PinAs(ctx context.Context, tables []*Table, positions map[string][]byte) {
	p.planned = positions
	p.PinRoots(ctx, tables)
	for key, position := range positions {
		found := p.get(key)
		if found == nil || found.Snapshot == nil || bytes.Equal(found.Snapshot.Position(), position) {
			continue
		}
		moved := *found
		if moved.Snapshot, moved.err = found.Snapshot.At(position); moved.err != nil {
			moved.err = fmt.Errorf("the snapshot that the job pinned: %w", moved.err)
		}
		p.set(key, &moved)
	}
}
