package environment

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/landing"
	"github.com/refresher/refresher/cmd/refresher/internal/owner"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/lake"
)

// Extent says which tables a command is about.
type Extent int

const (
	// Built is the tables that differ from production. The others are left out of the definitions.
	Built Extent = iota
	// Defined is all tables of the configuration, each the environment's or production's.
	Defined
	// Stored is the tables that the environment has, whether or not they still differ. It compares nothing.
	Stored
)

// Open is [project.Open] inside an environment. With no name it opens production.
func Open(
	ctx context.Context, c *config.Config, surroundings project.Surroundings, name string, extent Extent,
) (_ *project.Project, err error) {
	if name == "" {
		return project.Open(ctx, c, surroundings)
	}
	scope := &project.Scope{Name: name, OnlyOwn: extent == Built}
	if extent == Stored {
		scope.Other = lake.SideCopy
	} else if scope.Sides, err = compare(ctx, c, surroundings, name); err != nil {
		return nil, err
	}
	surroundings.Scope = scope
	return project.Open(ctx, c, surroundings)
}

// compare finds the dynamic and the landed tables that the environment is to have.
func compare(
	ctx context.Context, c *config.Config, surroundings project.Surroundings, name string,
) (map[string]lake.Side, error) {
	// This project sees only production's tables, from behind the fence.
	surroundings.Scope = &project.Scope{Name: name, Comparing: true}
	p, err := project.Open(ctx, c, surroundings)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	graph, err := p.LoadGraph(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkNamespaces(name, p.Definitions, graph), checkLoaded(graph)); err != nil {
		return nil, err
	}
	edits := p.Edited(ctx, graph)
	sides, err := compareSources(ctx, p, edits)
	if err != nil {
		return nil, err
	}
	for _, edit := range edits {
		sides[edit.Table.Key()] = lake.SideCopy
	}
	differs := func(reference project.Reference) bool {
		key := p.Definitions.Key(reference.Name)
		if source := p.Definitions.Source(reference.Name); source != nil {
			key = source.Files.LandedTable.Key()
		}
		return sides[key] != lake.SideProduction
	}
	for _, t := range graph.Tables {
		if slices.ContainsFunc(t.References, differs) {
			sides[t.Key()] = lake.SideCopy
		}
	}
	return sides, ctx.Err()
}

// checkLoaded fails unless each table can be compared. A table whose definition is at fault differs, and says why
// when it is refreshed.
func checkLoaded(graph *project.Graph) error {
	for _, t := range graph.Tables {
		_, foreign := errors.AsType[*owner.ForeignError](t.Err)
		if t.Err != nil && !foreign && !config.IsMistake(t.Err) {
			return fmt.Errorf("compare %s with production: %w", t.Name, t.Err)
		}
	}
	return nil
}

// compareSources goes by the landed tables, and by what their readers have recorded of the sources.
func compareSources(ctx context.Context, p *project.Project, edits []project.Edited) (map[string]lake.Side, error) {
	sources := p.Sources()
	defer sources.Close()
	landed := slices.DeleteFunc(slices.Clone(p.Definitions.Sources), func(s *config.Source) bool {
		return !s.IsLanded()
	})
	standings, failures := make([]landing.Standing, len(landed)), make([]error, len(landed))
	project.InParallel(landed, func(i int, s *config.Source) { standings[i], failures[i] = sources.Compare(ctx, s) })
	sides := map[string]lake.Side{}
	for i, source := range landed {
		edited := slices.ContainsFunc(edits, func(e project.Edited) bool { return slices.Contains(e.Sources, source) })
		switch key := source.Files.LandedTable.Key(); {
		case failures[i] != nil:
			return nil, fmt.Errorf("compare source %s with production: %w", source.Name, failures[i])
		case !edited && !standings[i].Differs:
		case standings[i].Continues:
			sides[key] = lake.SideCopy
		default:
			sides[key] = lake.SideFresh
		}
	}
	return sides, nil
}

// reopen returns the project of another environment, or of the same one, with all that it has Stored.
func reopen(ctx context.Context, p *project.Project, name string) (*project.Project, error) {
	return Open(ctx, p.Definitions.Config, p.Surroundings, name, Stored)
}
