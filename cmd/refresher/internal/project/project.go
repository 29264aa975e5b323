package project

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/landing"
)

// Surroundings are what a command takes from outside its configuration. Every field may be left out.
type Surroundings struct {
	// Clock is the host's clock.
	Clock func() time.Time
	// Log receives warnings.
	Log *slog.Logger
	// Progress is told what is being done to which table, by several goroutines.
	Progress func(table, activity string)
	// Scope is nil in production.
	Scope *Scope
}

// Now is the time that queries see: the given one or else the host's, at the precision of a timestamp column.
func (s Surroundings) Now(given time.Time) time.Time {
	if given.IsZero() {
		given = s.Clock()
	}
	return given.UTC().Truncate(time.Microsecond)
}

// Project is a configuration with its catalog open. It serves one command.
type Project struct {
	Surroundings
	Definitions *Definitions
	Lake        *Lake
	Heads       *Heads
	Kernels     *Kernels

	// onLoss is nil unless the project is Overlaid.
	onLoss func(landing.Loss)
}

// Open prepares a Project. It makes no request.
func Open(ctx context.Context, c *config.Config, around Surroundings) (*Project, error) {
	if around.Clock == nil {
		around.Clock = time.Now
	}
	if around.Progress == nil {
		around.Progress = func(string, string) {}
	}
	around.Log = cmp.Or(around.Log, slog.New(slog.DiscardHandler))
	setBudget(c)
	c = c.LinkViews()
	var borrowed map[string]*config.Table
	if around.Scope != nil {
		c, borrowed = around.Scope.apply(c)
	}
	lake, err := openLake(ctx, c, around)
	if err != nil {
		return nil, err
	}
	definitions := newDefinitions(c)
	definitions.borrowed = borrowed
	return &Project{around, definitions, lake, newHeads(definitions, lake), &Kernels{config: c}, nil}, nil
}

// Close releases connections and spill space. Nothing committed depends on it.
func (p *Project) Close() {
	p.Kernels.close()
	if err := errors.Join(p.Lake.Catalog.Close(), p.Lake.closeStorage()); err != nil {
		p.Log.Warn("closing the catalog failed", "error", err)
	}
}
