package asof

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/lake"
)

// graph is the tables that are to be read, and all that their snapshots rest on. It goes by what each snapshot
// read, and not by the queries of today.
type graph struct {
	project *project.Project
	pins    *project.Pins
	options Options

	// named are to be read.
	named []*node
	// byName is by the key of the pin. byID has the tables of the catalog, which may have had other names.
	byName, byID map[string]*node
	// seen has the keys of the names that loadFollowed has come to.
	seen map[string]bool
}

// node is a table or a source.
type node struct {
	name config.Name
	// current is nil for a root that cannot be loaded. Its readers can still agree on it.
	current *lake.Snapshot
	equals

	// followed is set for a dynamic table that is no root.
	followed bool
	// undefined is set for a followed table that the configuration does not define.
	undefined bool
	// revisions are those of a followed table whose sources are known, and that are not ruled out, newest first.
	revisions []*revision
	// linked is set if it matters what they rest on, because another way leads there too.
	linked bool
}

// revision is a snapshot of a dynamic table, with the snapshots that it read.
type revision struct {
	lake.Revision
	sources []project.SourceVersion
	// inputs has the table of each of sources.
	inputs []*node
}

func (g *graph) follows(name []string) bool {
	t := g.project.Definitions.Table(name)
	return t != nil && (!t.Independent || g.options.Through != nil && g.options.Through(t))
}

// loadFollowed loads the dynamic tables among some, and those that they have read, as far as the roots.
func (g *graph) loadFollowed(ctx context.Context, wave []Table, mustExist bool) error {
	for ; len(wave) > 0; mustExist = false {
		wave = slices.DeleteFunc(slices.Clone(wave), func(t Table) bool {
			key := g.pins.Key(t.Name)
			known := g.seen[key]
			g.seen[key] = true
			return known || !g.follows(t.Name)
		})
		found, failures := make([][]*revision, len(wave)), make([]error, len(wave))
		project.InParallel(wave, func(i int, t Table) { found[i], failures[i] = g.loadRevisions(ctx, t) })
		var next []Table
		for i, t := range wave {
			// A table that was dropped can tell nothing, and is a root to those that read it.
			if dropped := config.IsMistake(failures[i]); dropped && !mustExist {
				continue
			} else if failures[i] != nil {
				return failures[i]
			}
			n := g.node(ctx, t.Name, "")
			n.followed, n.revisions = true, found[i]
			next = append(next, g.readBy(ctx, t, found[i])...)
		}
		wave = next
	}
	return nil
}

func (g *graph) loadRevisions(ctx context.Context, t Table) (known []*revision, _ error) {
	current, err := g.pins.Snapshot(ctx, t.At, t.Name)
	if err != nil {
		return nil, err
	}
	collected := false
	for _, r := range current.Revisions() {
		if collected && r.Sources == "" {
			continue
		}
		sources, err := g.project.Lake.SourcesOf(ctx, r)
		switch {
		case err != nil:
			return nil, fmt.Errorf("find what snapshot %d of %s rests on: %w", r.ID, config.Name(t.Name), err)
		case sources != nil:
			known = append(known, &revision{Revision: r, sources: sources})
		case r.StatePointer != "":
			collected = true // and so is all older state
		}
	}
	return known, nil
}

// readBy lists the tables that a table's revisions read. It adds those of its query, since they may be the same
// tables under new names.
func (g *graph) readBy(ctx context.Context, t Table, revisions []*revision) (tables []Table) {
	// A query with a mistake leaves its table as it was.
	references, _ := g.project.References(ctx, g.project.Definitions.Table(t.Name))
	for _, reference := range references {
		tables = append(tables, Table{Name: reference.Name})
	}
	seen := map[string]bool{}
	for _, r := range revisions {
		for _, source := range r.sources {
			if name, err := config.ParseName(source.Name); err == nil && !seen[source.Name] {
				seen[source.Name], tables = true, append(tables, Table{Name: name})
			}
		}
	}
	return tables
}

// node returns the table that a name means today. If there is none, it is the table that had the id.
func (g *graph) node(ctx context.Context, name []string, id string) *node {
	key := g.pins.Key(name)
	if n := g.byName[key]; n != nil {
		return n
	}
	n := &node{name: g.project.Definitions.Spelled(name), equals: equals{}}
	current, err := g.pins.Snapshot(ctx, config.Position{}, name)
	if err == nil {
		n.current, id = current, current.Version().Table
	}
	// Two branches of a table, or two copies of its folder, have one id and rows of their own.
	if outside := g.project.Definitions.Source(name); outside == nil || outside.IsLanded() {
		n = cmp.Or(g.byID[id], n)
		g.byID[id] = n
	}
	if n.current == current && err == nil {
		n.noteRevisions(current)
	}
	g.byName[key] = n
	return n
}

// startAt names a table that is to be read, and rules out its revisions after a snapshot.
func (g *graph) startAt(n *node, newest *lake.Snapshot) {
	if slices.Contains(g.named, n) {
		return
	}
	g.named = append(g.named, n)
	later := map[int64]bool{}
	for _, r := range newest.Revisions() {
		if id := newest.Version().Snapshot; id != nil && r.ID == *id {
			break
		}
		later[r.ID] = true
	}
	n.revisions = slices.DeleteFunc(n.revisions, func(r *revision) bool { return later[r.ID] })
}

// link finds the tables that the revisions read, and marks those whose own sources matter. So a history that is
// lost fails no read that does not need it.
func (g *graph) link(ctx context.Context) error {
	readers := map[*node][]*node{}
	for _, n := range g.named {
		readers[n] = []*node{nil}
	}
	for queue := slices.Clone(g.named); len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if n.followed && len(n.revisions) == 0 && len(g.named) > 1 {
			return fmt.Errorf("no remaining snapshot of %s says what it rests on; %s", n.name, g.advice())
		}
		inputs, err := g.findInputs(ctx, n)
		if err != nil {
			return err
		}
		for _, input := range inputs {
			if readers[input] = append(readers[input], n); len(readers[input]) == 1 {
				queue = append(queue, input)
			}
		}
	}
	var mark func(*node)
	mark = func(n *node) {
		for _, reader := range readers[n] {
			if reader != nil && !reader.linked {
				reader.linked = true
				mark(reader)
			}
		}
	}
	for n, its := range readers {
		if len(its) > 1 {
			mark(n)
		}
	}
	return nil
}

// findInputs fills in the inputs of a table's revisions, and lists each once.
func (g *graph) findInputs(ctx context.Context, n *node) (all []*node, _ error) {
	byName := map[string]*node{}
	for _, r := range n.revisions {
		for _, source := range r.sources {
			if byName[source.Name] == nil {
				name, err := config.ParseName(source.Name)
				if err != nil {
					return nil, fmt.Errorf("snapshot %d of %s names a source %q: %w", r.ID, n.name, source.Name, err)
				}
				if byName[source.Name] = g.node(ctx, name, source.Table); !slices.Contains(all, byName[source.Name]) {
					all = append(all, byName[source.Name])
				}
			}
			r.inputs = append(r.inputs, byName[source.Name])
		}
	}
	return all, ctx.Err()
}
