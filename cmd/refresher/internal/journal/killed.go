package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/refresher/refresher/internal/store"
)

const (
	// lease is how long a run may miss its heartbeats before it is taken for dead.
	lease = 6 * heartbeat
	// keptEnded is how many ended traces a head names although they are gone, in case a write of one was late.
	keptEnded = 4
	// mostNamed keeps a reason short where many tables were under way.
	mostNamed = 10
)

// Others is what the traces of other runs say.
type Others struct {
	// Killed are the runs that are dead, and that the journal does not have yet.
	Killed []Trace
	// Unsure are the runs on other machines that were alive a moment ago.
	Unsure []Trace
}

// Others reads the traces that Load listed, and makes no request if there are none. storageTime is asked
// only about a trace that looks old, since the hosts' clocks need not agree with that of storage.
func (j *Journal) Others(
	ctx context.Context, storageTime func(context.Context) (time.Time, error),
) (others Others, err error) {
	for _, object := range j.listed {
		name := path.Base(object.Location)
		if !traceName.MatchString(name) || slices.Contains(j.head.Ended, name) {
			continue
		}
		data, err := j.storage.Read(ctx, object.Location)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return others, fmt.Errorf("read the trace of another run: %w", err)
		}
		trace := Trace{name: name}
		if json.Unmarshal(data, &trace) != nil || trace.Version != formatVersion {
			trace = Trace{name: name} // It names no table, and goes once its lease has passed.
		}
		switch dead, err := j.isDead(ctx, trace, object.Modified, storageTime); {
		case err != nil:
			return others, fmt.Errorf("look whether another run is alive: %w", err)
		case dead:
			others.Killed = append(others.Killed, trace)
		case !trace.isLocal():
			others.Unsure = append(others.Unsure, trace)
		}
	}
	slices.SortFunc(others.Killed, func(a, b Trace) int { return a.Time.Compare(b.Time) })
	return others, nil
}

func (j *Journal) isDead(
	ctx context.Context, trace Trace, modified time.Time, storageTime func(context.Context) (time.Time, error),
) (_ bool, err error) {
	var now time.Time
	gone := trace.isGone()
	if !gone && time.Since(modified).Abs() <= lease {
		return false, nil
	}
	if !gone {
		if now, err = storageTime(ctx); err != nil {
			return false, err
		}
	}
	// Since the listing, the run may have written again, or have ended in good order.
	listed, err := j.storage.Children(ctx, j.folder, trace.name)
	return len(listed) > 0 && (gone || now.Sub(listed[0].Modified) > lease), err
}

// Keys lists the tables that were under way.
func (t Trace) Keys() (keys []string) {
	for _, table := range t.Tables {
		if !slices.Contains(keys, table.Table) {
			keys = append(keys, table.Table)
		}
	}
	return keys
}

// Record is what the journal is to keep of a run that was killed.
func (t Trace) Record() Run {
	run, keys := Run{Started: t.Time, Ended: []string{t.name}, killed: true}, t.Keys()
	named := strings.Join(keys[:min(len(keys), mostNamed)], ", ")
	if len(keys) > mostNamed {
		named += fmt.Sprintf(" and %d more", len(keys)-mostNamed)
	}
	for _, key := range keys {
		table := t.Tables[slices.IndexFunc(t.Tables, func(u UnderWay) bool { return u.Table == key })]
		e := Entry{Table: key, Time: t.Time, Definition: table.Definition, Killed: true}
		e.Action, e.Reason = skipped, "the run was killed while it was refreshing "+named
		if t.Alone && table.Suspect {
			e.Action, e.Reason = failed, table.verdict()
		}
		run.Entries = append(run.Entries, e)
	}
	return run
}

func (u UnderWay) verdict() string {
	work, cure := "refreshing this table alone", "simplify the query"
	if u.Landing != "" {
		work, cure = "landing the source "+u.Landing+" alone", "look at what is new in it"
	}
	return fmt.Sprintf("the run was killed again, while it was %s; if it ran out of memory, "+
		"give the process more, lower memory_limit, or %s", work, cure)
}

func (j *Journal) isListed(name string) bool {
	return slices.ContainsFunc(j.listed, func(o store.Object) bool { return path.Base(o.Location) == name })
}

// news leaves out of a killed run's record what another run has recorded, and the tables that have been
// refreshed since.
func (j *Journal) news(run Run) Run {
	if !run.killed {
		return run
	}
	known := slices.Contains(j.head.Ended, run.Ended[0]) || !j.isListed(run.Ended[0])
	var entries []Entry
	for _, e := range run.Entries {
		if summary := j.Table(e.Table); !known && !e.Time.Before(summary.Succeeded) {
			e.DataTime = summary.DataTime
			entries = append(entries, e)
		}
	}
	run.Entries = entries
	return run
}

// endedWith is the next head's list of ended traces.
func (j *Journal) endedWith(run Run) (ended []string) {
	for i, name := range j.head.Ended {
		if !slices.Contains(run.Ended, name) && (j.isListed(name) || i >= len(j.head.Ended)-keptEnded) {
			ended = append(ended, name)
		}
	}
	return append(ended, run.Ended...)
}

// removeEnded deletes traces that a run has ended, or that the head knows of. A later write finds what is left.
func (j *Journal) removeEnded(ctx context.Context, run Run) {
	for _, name := range j.head.Ended {
		if j.isListed(name) && !slices.Contains(run.Ended, name) {
			_ = j.storage.Delete(ctx, store.Join(j.folder, name))
		}
	}
	for _, name := range run.Ended {
		_ = j.storage.Delete(ctx, store.Join(j.folder, name))
	}
}
