package refresh

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/lake"
)

// The shards of a range backfill all commit to one table. Each holds its chunks at the snapshots that the table has
// already read, so a commit changes nothing but the rows of its own range. A chunk that loses the race to such a
// commit is therefore still right, and is checked and committed again without being computed again.

// heldChunk is the change that a chunk has computed, and the version of the table that it is for.
type heldChunk struct {
	change *delta.Result
	stored zset.Table
}

func (h *heldChunk) free() {
	if h.change != nil {
		h.change.Close()
	}
	h.change = nil
}

// hold moves a refresh to the snapshots of the table's last commit, and to its clock if rows depend on that. It
// is false unless the refresh is incremental there.
func (w refresh) hold(ctx context.Context) (held refresh, s strategy, ok bool) {
	t := w.table
	if t.Record == nil || t.Record.Fingerprint != t.Plan.Fingerprint() || t.Plan.Keyed() != nil {
		return held, s, false
	}
	held, err := w.at(recordedPositions(t.Record))
	if err != nil {
		return held, s, false
	}
	if held.DataTime = t.Record.DataTime; t.Plan.UsesClock() {
		atClock := *w.Refresher
		atClock.Clock.Now = t.Record.Clock
		held.Refresher = &atClock
	}
	s, err = held.choose(ctx)
	return held, s, err == nil && s.kind == incremental
}

func recordedPositions(r *project.Record) (positions []json.RawMessage) {
	for _, source := range r.Sources {
		positions = append(positions, source.Position)
	}
	return positions
}

// attemptHeld tries a chunk on each new head, for as long as only other chunks commit.
func (w refresh) attemptHeld(ctx context.Context, s strategy, report *Report) (project.Head, error) {
	held, heldStrategy, ok := w.hold(ctx)
	if !ok || s.kind != incremental {
		return w.attempt(ctx, s, report)
	}
	chunk := new(heldChunk)
	defer chunk.free()
	for {
		heldStrategy.held = chunk
		head, failure := held.attempt(ctx, heldStrategy, report)
		if !errors.Is(failure, lake.ErrConflict) {
			report.asOf = held.DataTime
			return head, failure
		}
		latest, err := w.Project.ReloadTable(ctx, held.table.Table)
		if err != nil {
			return head, err
		}
		if location(latest.Head) == location(held.table.Head) || !readAlike(latest.Record, held.table) {
			return head, failure
		}
		moved := *held.table
		moved.Table, held.table = latest, &moved
		if held, heldStrategy, ok = held.hold(ctx); !ok {
			return head, failure
		}
	}
}

// readAlike reports whether a commit was of the same snapshots as a table's last, and of its clock if that matters.
func readAlike(r *project.Record, t *project.Planned) bool {
	same := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
	return r != nil && slices.EqualFunc(recordedPositions(r), recordedPositions(t.Record), same) &&
		(r.Clock.Equal(t.Record.Clock) || !t.Plan.UsesClock())
}

// computeHeld uses the chunk's change again, unless the stored rows of its range have moved, as compaction makes them.
func (a *attempt) computeHeld(ctx context.Context, engine *delta.Engine, job delta.Refresh) (*delta.Result, error) {
	chunk := a.strategy.held
	if chunk.change != nil {
		if again, err := engine.Again(chunk.change, chunk.stored, job); again != nil || err != nil {
			return again, err
		}
		chunk.free()
	}
	change, err := engine.Refresh(ctx, job)
	if err != nil || change.StateChanged {
		return change, err
	}
	chunk.change, chunk.stored = change, job.Target
	// That took long, and what is written for a head that has moved is lost.
	latest, err := a.Project.ReloadTable(ctx, a.table.Table)
	if err == nil && location(latest.Head) != location(a.table.Head) {
		err = lake.ErrConflict
	}
	if err != nil {
		return nil, err
	}
	return change.Lend(), nil
}
