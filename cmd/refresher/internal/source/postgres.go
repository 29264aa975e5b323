package source

import (
	"context"
	"slices"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/landing"
	"github.com/refresher/refresher/cmd/refresher/internal/postgres"
)

// postgresTable is a table of a PostgreSQL database.
type postgresTable struct {
	set        *Set
	definition *config.Source
}

// database is what the sources of one database share.
type database struct {
	*postgres.Database
	sources []*config.Source
	landed  map[*config.Source]postgres.Result
}

var postgresPreviews = map[Reach]landing.Reach{
	AsLanded: landing.None, Sample: landing.Sample, DryRun: landing.All, Preview: landing.All,
}

// Pin lands the source together with the others of its database that are expected, so that all are of one moment.
func (s postgresTable) Pin(ctx context.Context, reach Reach) (pinned Pinned, err error) {
	reach = s.set.Scope.reachFor(s.definition, reach)
	if err := s.set.mu.Lock(ctx); err != nil {
		return pinned, err
	}
	defer s.set.mu.Unlock()
	db, err := s.set.database(s.definition, reach == LandWithDeletes)
	if err != nil {
		return pinned, err
	}
	pinned.Landed = s.definition.Files.LandedTable
	if reach < Land {
		asRun := reach == Sample || reach == DryRun
		pinned.Snapshot, err = db.Preview(ctx, s.definition, postgresPreviews[reach], asRun)
		return pinned, err
	}
	result, done := db.landed[s.definition]
	if !done {
		results := db.Land(ctx, func(other *config.Source) bool {
			return other == s.definition || s.set.expected == nil || slices.Contains(s.set.expected, other)
		})
		if result = results[s.definition]; ctx.Err() == nil {
			db.landed = results
		}
	}
	pinned.Snapshot = result.Snapshot
	return pinned, result.Err
}

func (s *Set) database(definition *config.Source, allowDeletes bool) (*database, error) {
	for _, db := range s.databases {
		if slices.Contains(db.sources, definition) {
			return db, nil
		}
	}
	db, place := &database{}, postgres.Place(definition)
	var all []landing.Options
	for _, other := range s.Config.Sources {
		if other != definition && (place == "" || postgres.Place(other) != place) ||
			s.Scope.Borrows(other) != s.Scope.Borrows(definition) {
			continue
		}
		options, err := s.optionsFor(other, allowDeletes)
		if err != nil {
			return nil, err
		}
		db.sources, all = append(db.sources, other), append(all, options)
	}
	db.Database = postgres.OpenDatabase(all, s.Progress, s.Landing)
	s.databases, s.closers = append(s.databases, db), append(s.closers, db.Close)
	return db, nil
}

// CheckDatabases reports what doctor finds in the database of each source of type postgres.
func (s *Set) CheckDatabases(ctx context.Context, report func(postgres.Finding)) error {
	for _, definition := range s.Config.Sources {
		if definition.Type != config.SourcePostgres || s.Scope.Borrows(definition) {
			continue
		}
		db, err := s.database(definition, false)
		if err != nil {
			return err
		}
		if db.sources[0] == definition {
			db.Check(ctx, report)
		}
	}
	return nil
}
