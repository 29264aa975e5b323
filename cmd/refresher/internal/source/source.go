package source

import (
	"context"
	"log/slog"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/landing"
	"github.com/refresher/refresher/cmd/refresher/internal/owner"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/wait"
	"github.com/refresher/refresher/lake"
)

// Source is a table outside the catalog.
type Source interface {
	// Pin returns the source as it is now. It may be called for several sources at once.
	Pin(ctx context.Context, reach Reach) (Pinned, error)
}

// kinds has a constructor for each value of a source's type.
var kinds = map[string]func(*Set, *config.Source) Source{
	config.SourceIceberg:  func(set *Set, definition *config.Source) Source { return iceberg{set, definition} },
	config.SourceDelta:    func(set *Set, definition *config.Source) Source { return deltaLake{set, definition} },
	config.SourceFiles:    func(set *Set, definition *config.Source) Source { return files{set, definition} },
	config.SourcePostgres: func(set *Set, definition *config.Source) Source { return postgresTable{set, definition} },
}

// Pinned is a source at one moment.
type Pinned struct {
	Snapshot *lake.Snapshot
	// Landed names the table that holds the rows, if they were landed, and so cannot be made again.
	Landed config.Name
	// FormerID is the UUID of a table that all those rows were moved here from, or "".
	FormerID string
}

// Reach says what to do about input that is waiting to be landed. Only the last two write anything.
type Reach int

const (
	// AsLanded leaves it out, unless nothing has been landed yet.
	AsLanded Reach = iota
	// Sample previews a little of it, which shows the columns and whether anything is new.
	Sample
	// DryRun is Sample, but reads all of a source that cannot tell in any other way whether anything is new.
	DryRun
	// Preview gives the rows that a run would see.
	Preview
	// Land lands it.
	Land
	// LandWithDeletes is Land, even if that loses rows or values that were landed before.
	LandWithDeletes
)

// Options are what sources take from their project.
type Options struct {
	Config   *config.Config
	Catalog  *lake.Catalog
	Storage  store.Store
	Owner    func() (owner.Owner, error)
	Clock    func() time.Time
	Log      *slog.Logger
	Progress func(source, activity string)
	// OnLoss is that of [landing.Options].
	OnLoss func(landing.Loss)
	// Landing, if set, is told of sources that have something to land, and cannot do so apart.
	Landing func(...*config.Source) (end func())
	// Positions are those at which the tables that are loaded last read a source.
	Positions func(config.Name) [][]byte
	// NeededSnapshots are those that the configuration's tables last read of a source.
	NeededSnapshots func(context.Context, config.Name) ([]int64, error)
	// Scope is nil in production.
	Scope *Scope
}

// Set is the sources that one command uses. It is safe for concurrent use.
type Set struct {
	Options

	// mu also lets one source be landed at a time, so that memory_limit holds.
	mu      wait.Lock
	closers []func() error
	// expected is nil if any source may be pinned.
	expected  []*config.Source
	databases []*database
}

// Expect names all the sources that are about to be pinned, so that those which are landed together can leave
// out the others.
func (s *Set) Expect(ctx context.Context, definitions []*config.Source) {
	if s.mu.Lock(ctx) != nil {
		return // and nothing will be pinned
	}
	defer s.mu.Unlock()
	s.expected = append(s.expected, definitions...)
}

// NewSet makes no request.
func NewSet(options Options) *Set { return &Set{Options: options} }

// Open makes no request.
func (s *Set) Open(definition *config.Source) Source { return kinds[definition.Type](s, definition) }

// Close ends the use of all that was pinned.
func (s *Set) Close() {
	for _, closer := range s.closers {
		_ = closer() // What is left is in the system's temporary folder.
	}
	s.closers, s.databases = nil, nil
}
