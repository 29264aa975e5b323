package asof

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/lake"
)

// A query can name a dynamic table that this configuration does not define: an environment's, another
// configuration's, or one that was removed from this one. It rests on sources like any other, so it is followed.
// Its snapshots have their own names for those sources, and only the ids say which tables are meant.

// loadUndefined follows such tables among those that are to be read. It comes after loadFollowed, because one that a
// defined table reads is that table's source, and keeps a pace of its own as an independent table does.
func (g *graph) loadUndefined(ctx context.Context, tables []Table) error {
	if len(tables) < 2 {
		return nil
	}
	visited := map[string]bool{}
	var defined []Table
	for queue := slices.Clone(tables); len(queue) > 0; queue = queue[1:] {
		t := queue[0]
		key := g.pins.Key(t.Name)
		if visited[key] || g.seen[key] {
			continue
		}
		visited[key] = true
		if g.follows(t.Name) {
			defined = append(defined, t)
			continue
		}
		inputs, err := g.followUndefined(ctx, t, tables)
		if err != nil {
			return err
		}
		queue = append(queue, inputs...)
	}
	return g.loadFollowed(ctx, defined, false)
}

// followUndefined returns what a table has read, or nothing if it is a root.
func (g *graph) followUndefined(ctx context.Context, t Table, named []Table) (inputs []Table, _ error) {
	table, err := g.undefinedTable(ctx, t.Name)
	if table == nil {
		return nil, err
	}
	revisions, err := g.loadRevisions(ctx, t)
	if err != nil {
		return nil, err
	}
	n := g.node(ctx, t.Name, "")
	if n.followed {
		return nil, nil // It has two names.
	}
	n.followed, n.undefined, n.revisions = true, true, revisions
	ours := map[[2]string]config.Name{}
	for _, r := range revisions {
		for i, source := range r.sources {
			theirs := [2]string{source.Name, source.Table}
			if ours[theirs] == nil {
				if ours[theirs], err = g.ourName(ctx, source, table.Environment(), named); err != nil {
					return nil, err
				}
				// An environment's version of an independent table is one too.
				name, _ := config.ParseName(source.Name) // ourName has checked it.
				if g.project.Definitions.Table(name) == nil || g.follows(name) {
					inputs = append(inputs, Table{Name: ours[theirs]})
				}
			}
			r.sources[i].Name = ours[theirs].String()
		}
	}
	return inputs, ctx.Err()
}

// undefinedTable returns nil unless a name is of a table that the configuration does not define, and whose newest
// rows a refresh left. It pins nothing, since a root must be pinned after its readers.
func (g *graph) undefinedTable(ctx context.Context, name []string) (*lake.Table, error) {
	d := g.project.Definitions
	if d.Table(name) != nil || d.Source(name) != nil {
		return nil, nil
	}
	table, err := g.project.Lake.Catalog.Resolve(ctx, config.NewName(d.Spelled(name)...))
	if errors.Is(err, lake.ErrNotFound) || errors.Is(err, lake.ErrAmbiguous) {
		return nil, nil // If it is to be read, pinning it reports the mistake.
	} else if err != nil {
		return nil, fmt.Errorf("load %s: %w", config.Name(name), err)
	}
	if table.StatePointer() == "" {
		return nil, nil
	}
	current, err := table.Pin()
	if err != nil {
		return nil, err
	}
	if all := current.Revisions(); len(all) == 0 || all[0].Sources == "" && all[0].StatePointer == "" {
		return nil, nil
	}
	return table, nil
}

// ourName returns a name that leads here to the table which an undefined one read. If there is none, the source
// keeps its name. Another table of that name then agrees with it on nothing, so the read is refused.
func (g *graph) ourName(
	ctx context.Context, source project.SourceVersion, environment string, named []Table,
) (config.Name, error) {
	theirs, err := config.ParseName(source.Name)
	if err != nil {
		return nil, fmt.Errorf("a snapshot names a source %q: %w", source.Name, err)
	}
	candidates := []config.Name{theirs}
	if environment != "" {
		stored := slices.Clone(g.project.Definitions.Spelled(theirs))
		stored[0] = lake.EnvironmentPrefix(environment) + stored[0]
		candidates = append(candidates, stored)
	}
	for _, t := range named {
		candidates = append(candidates, t.Name)
	}
	for _, outside := range g.project.Definitions.Sources {
		if !outside.IsLanded() {
			candidates = append(candidates, outside.Name)
		}
	}
	for _, name := range candidates {
		current, err := g.pins.Snapshot(ctx, config.Position{}, name)
		if err == nil && current.Version().Table == source.Table {
			return name, nil
		}
	}
	return theirs, nil
}
