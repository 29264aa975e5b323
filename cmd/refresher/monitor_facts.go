package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/environment"
	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/status"
)

const (
	// factsMaxAge bounds how long other processes' commits and suspensions go unseen.
	factsMaxAge = time.Minute
	// factsPatience is below Prometheus's default scrape timeout.
	factsPatience = 5 * time.Second
	factsTimeout  = 2 * time.Minute
)

var errSlowLake = errors.New("it is slow to answer")

// factsCache reads the lake when asked, once at a time, however many ask. Facts are judged anew
// for each caller, so lags grow even while the lake cannot be read.
type factsCache struct {
	clock func() time.Time
	read  func(*config.Config) (status.Facts, error)

	mu      sync.Mutex
	config  *config.Config
	facts   status.Facts
	err     error
	expires time.Time
	// reading is closed when the read under way ends, and nil if there is none.
	reading chan struct{}
}

func newFactsCache(ctx context.Context, c *config.Config, env string, clock func() time.Time) *factsCache {
	return &factsCache{clock: clock, config: c, read: func(c *config.Config) (status.Facts, error) {
		ctx, cancel := context.WithTimeout(ctx, factsTimeout)
		defer cancel()
		p, err := environment.Open(ctx, c, project.Surroundings{Clock: clock}, env, environment.Built)
		if err != nil {
			return status.Facts{}, err
		}
		defer p.Close()
		return inspect.Status(ctx, p, inspect.StatusOptions{Detailed: true})
	}}
}

// expire makes the next caller read again.
func (f *factsCache) expire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expires = time.Time{}
}

func (f *factsCache) use(c *config.Config) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c != f.config {
		f.config, f.expires = c, time.Time{}
	}
}

// report returns an error together with the last facts that could be read.
func (f *factsCache) report(ctx context.Context) (status.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, factsPatience)
	defer cancel()
	for reading := f.renew(); reading != nil; reading = f.renew() {
		select {
		case <-reading:
		case <-ctx.Done():
			report, _ := f.last()
			return report, errSlowLake
		}
	}
	return f.last()
}

func (f *factsCache) last() (status.Report, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.facts.Assess(f.clock()), f.err
}

// renew starts a read if one is due, and returns the one to wait for.
func (f *factsCache) renew() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reading == nil && !f.clock().Before(f.expires) {
		f.reading, f.expires = make(chan struct{}), f.clock().Add(factsMaxAge)
		go f.update(f.config)
	}
	return f.reading
}

func (f *factsCache) update(c *config.Config) {
	facts, err := f.read(c)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err = err; err == nil {
		f.facts = facts
	}
	close(f.reading)
	f.reading = nil
}
