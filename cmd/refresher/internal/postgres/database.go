package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/landing"
	"github.com/refresher/refresher/lake"
)

const (
	parallelTables = 16
	// maxRounds bounds the races that a landing may lose.
	maxRounds = 10
	// A busy slot is waited for this long, or while there are no rows to give in the meantime, that long.
	busyWait, firstBusyWait = 2 * time.Second, time.Minute
)

// Database is the sources that have one [Place]. It serves one goroutine, and one command.
type Database struct {
	tables   []*Landed
	progress func(source, activity string)
	landing  func(...*config.Source) (end func())
	// lostTrack says, by landed snapshot, why the slot's changes do not lead on from it.
	lostTrack map[int64]string
	// exact is set once an ordinary snapshot has been found to be at no position of the log.
	exact bool

	// previews has the snapshot that all previews read, and closers remove what they wrote.
	previews *sessions
	closers  []func() error
}

// Result is a source's rows, or why it has none.
type Result struct {
	Snapshot *lake.Snapshot
	Err      error
}

// OpenDatabase takes the options of each source. It makes no request. landing, if set, is told for which sources
// rows are being read.
func OpenDatabase(
	sources []landing.Options, progress func(source, activity string), landing func(...*config.Source) (end func()),
) *Database {
	d := &Database{progress: progress, landing: landing, lostTrack: map[int64]string{}, previews: newSessions()}
	for _, options := range sources {
		d.tables = append(d.tables, Open(options))
	}
	return d
}

// Close ends the use of the snapshots that previews gave.
func (d *Database) Close() (err error) {
	d.previews.close(context.Background())
	for _, closer := range d.closers {
		err = errors.Join(err, closer())
	}
	return err
}

// Land brings the wanted sources to one moment, together with all in mode changes, since they share the slot.
func (d *Database) Land(ctx context.Context, wanted func(*config.Source) bool) map[*config.Source]Result {
	var r *round
	rounds, started := 0, time.Now()
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Second / 2,
	}
	results, err := backoff.Retry(ctx, func() (map[*config.Source]Result, error) {
		r = d.newRound(wanted)
		err := r.run(ctx)
		switch {
		case err == nil:
			return r.finish(ctx, wanted), nil
		case errors.Is(err, errAgain):
			if rounds++; rounds < maxRounds {
				return nil, err
			}
		case !errors.Is(err, errBusy):
			return nil, backoff.Permanent(err)
		case time.Since(started) < busyWait:
			return nil, err
		}
		if results, found := r.yield(ctx, wanted, err); found {
			return results, nil
		} else if rounds < maxRounds && time.Since(started) < firstBusyWait {
			return nil, err
		}
		return nil, backoff.Permanent(fmt.Errorf("%w; try again, and see: refresher doctor", err))
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil {
		results = map[*config.Source]Result{}
		for _, m := range r.members {
			results[m.Source] = Result{Err: err}
		}
	}
	return results
}

// announce tells of work on a member. One in mode changes is in every round, so that is work for all.
func (r *round) announce(m *member) (end func()) {
	if r.landing == nil {
		return func() {}
	}
	var sources []*config.Source
	for _, other := range r.members {
		if other == m || m.follows() {
			sources = append(sources, other.Source)
		}
	}
	return r.landing(sources...)
}

func (d *Database) newRound(wanted func(*config.Source) bool) *round {
	r := &round{Database: d, sessions: newSessions(), work: &workspace{options: d.tables[0].Kernel}}
	for _, l := range d.tables {
		if wanted(l.Source) || l.follows() {
			r.members = append(r.members, &member{Landed: l, work: r.work})
		} else {
			r.others = append(r.others, l)
		}
	}
	return r
}

// finish does the upkeep that is due, and pins the round's snapshots.
func (r *round) finish(ctx context.Context, wanted func(*config.Source) bool) map[*config.Source]Result {
	results := map[*config.Source]Result{}
	for _, m := range r.members {
		if m.err != nil {
			if results[m.Source] = (Result{Err: m.err}); !wanted(m.Source) {
				m.warn("the source is not landed", "error", m.err)
			}
			continue
		}
		if m.rows != nil {
			end := r.announce(m)
			if _, err := m.upkeep(ctx, false); err != nil && !errors.Is(err, lake.ErrConflict) {
				m.warn("upkeep failed, and will be tried again with the next change", "error", err)
			}
			end()
		}
		snapshot, err := m.pinAt(m.record.Snapshot)
		results[m.Source] = Result{snapshot, err}
	}
	return results
}

// yield gives up a race, and pins the last checkpoint if that has all the wanted sources.
func (r *round) yield(
	ctx context.Context, wanted func(*config.Source) bool, why error,
) (results map[*config.Source]Result, found bool) {
	last := lastCheckpoint(r.tables)
	results = map[*config.Source]Result{}
	for _, m := range r.members {
		if !wanted(m.Source) {
			continue
		}
		// The checkpoint may be newer than the table was when it was loaded.
		if err := m.loadOwn(ctx); err != nil {
			results[m.Source] = Result{Err: err}
			continue
		}
		at, marked := last.Tables[m.record.ID]
		if !marked || at.Behind {
			return nil, false
		}
		snapshot, err := m.pinAt(at.Snapshot)
		results[m.Source] = Result{snapshot, err}
	}
	r.members[0].warn(why.Error() + ", so the database's sources are read as they were last landed")
	return results, true
}

// pinAt returns the rows of one of the table's snapshots, in their compacted form if they have one.
func (l *Landed) pinAt(snapshot int64) (*lake.Snapshot, error) {
	if l.table.Follows(snapshot) {
		return l.table.Pin()
	}
	return l.table.PinAt(snapshot)
}
