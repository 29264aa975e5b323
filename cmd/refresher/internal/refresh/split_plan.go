package refresh

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/lake"
	"github.com/refresher/refresher/planner"
)

const (
	// triedKeys bounds the samples that are taken to choose a key.
	triedKeys = 4
	// A key is even if its largest shard has no more than evenness times its due. It is of no use if that has
	// the share mostSkew of all rows.
	evenness = 1.3
	mostSkew = 0.8
	// mostUnmerged is how many split refreshes may follow each other before one process merges their state.
	mostUnmerged = 5
)

// Splits lists the keys by which the refreshes of a table can be split, or says why there is none.
func Splits(t *project.Planned, stored bool) (splits []planner.Split, whyNot string) {
	work := planner.SplitFor{SortBy: t.Layout.SortBy(), Stored: stored}
	if len(work.SortBy) == 0 {
		work.SortBy = t.Plan.Key()
	}
	if !slices.ContainsFunc(t.Inputs, func(in project.Input) bool { return in.Snapshot == nil }) {
		for _, in := range t.Inputs {
			work.Rows = append(work.Rows, in.Snapshot.Size())
		}
	}
	return t.Plan.Splits(work)
}

// rowsToShare is the size of the work. It is 0 for a strategy that is never split.
func (w refresh) rowsToShare(s strategy) (rows int64) {
	switch {
	case w.Backfill != nil && w.Backfill.Span != nil:
	case s.kind == incremental:
		rows = planner.ChangedRows(slices.DeleteFunc(slices.Clone(s.sources), isNil)...)
	// A recompute that was chosen for its cost is dearer than a rebuild in shards.
	case s.kind == rebuild, s.kind == recompute && s.fallback == "":
		for _, in := range w.table.Inputs {
			rows += in.Snapshot.Size()
		}
	}
	return rows
}

func isNil[T comparable](value T) bool {
	var none T
	return value == none
}

// splitLocation is the same for two refreshes only if each could commit the other's shards.
func (w refresh) splitLocation(s strategy) (string, error) {
	t := w.table
	folder, err := shards.Folder(w.Project.Lake, t.StoredName())
	if err != nil {
		return "", err
	}
	var sequence int64
	if t.Stored != nil {
		sequence = t.Stored.LastSequence()
	}
	var given time.Time
	if w.Clock.Given {
		given = w.Clock.Now
	}
	work := []any{t.Pointer(), t.Plan.Fingerprint(), t.Layout.SortBy(), s.kind == incremental, given}
	for _, in := range t.Inputs {
		work = append(work, in.Columns, lake.PositionTable(in.Snapshot.Position()))
	}
	text, err := json.Marshal(work)
	return shards.Locate(folder, sequence+1, string(text)), err
}

// newSplit plans the shards of some rows of work. It returns nil if there are to be none, with the reason if other
// processes are left idle.
func (w refresh) newSplit(ctx context.Context, s strategy, rows int64) (_ *shards.Split, whyNot string, err error) {
	t, processes := w.table, w.Crew.Size(ctx, rows)
	if _, many := w.Crew.Shards(rows, processes); many < 2 {
		return nil, "", nil
	}
	candidates, whyNot := Splits(t, t.Stored != nil)
	switch {
	case whyNot != "":
		return nil, whyNot, nil
	case s.clock.corrected:
		return nil, "the table's clock is being set back", nil
	case s.kind == incremental && t.Manifest.Unmerged() >= mostUnmerged:
		return nil, "the state of the last split refreshes is due to be merged", nil
	}
	split := &shards.Split{
		Started: w.Project.Clock(), Rebuild: s.kind != incremental, Reason: s.reason, Fallback: s.fallback,
		MostChanged: s.mostChanged, Clock: s.clock.time, DataTime: w.DataTime, Processes: processes,
	}
	for _, in := range t.Inputs {
		split.Positions = append(split.Positions, in.Snapshot.Position())
	}
	if whyNot, err = w.chooseKey(ctx, split, candidates, w.samples(s, rows), rows); whyNot != "" || err != nil {
		return nil, whyNot, err
	}
	split.Site, err = w.Project.Lake.Catalog.NewSite(ctx, t.StoredName(), t.Base(), t.Layout)
	return split, "", err
}

// chooseKey takes the first key that divides the rows evenly, or else the one that comes nearest.
func (w refresh) chooseKey(
	ctx context.Context, split *shards.Split, candidates []planner.Split, samples []delta.Sample, rows int64,
) (whyNot string, err error) {
	best := delta.Balance{Largest: mostSkew}
	for _, candidate := range candidates[:min(len(candidates), triedKeys)] {
		division, balance, err := w.divide(ctx, split, candidate.Tree, samples, rows)
		if err != nil {
			return "", err
		}
		if balance.Largest < best.Largest {
			best, split.Division, split.Key, split.Column = balance, division, candidate.Key, candidate.Column
		}
		if best.Largest <= evenness*best.Due {
			break
		}
	}
	if split.Division.Shards < 2 {
		return fmt.Sprintf("nearly all rows have the same %s", candidates[0].Key), nil
	}
	return "", nil
}

// divide cuts as many shards as a split's job calls for.
func (w refresh) divide(
	ctx context.Context, split *shards.Split, by ir.Split, samples []delta.Sample, rows int64,
) (delta.Division, delta.Balance, error) {
	engine, err := w.Project.Kernels.Engine()
	if err != nil {
		return delta.Division{}, delta.Balance{}, err
	}
	goal := delta.Goal{Build: split.Rebuild, ExchangeFrom: w.Crew.ExchangeShards}
	goal.Few, goal.Many = w.Crew.Shards(rows, split.Processes)
	return engine.Divide(ctx, w.table.Plan, by, samples, goal)
}

// samples stand for the rows that the work starts from: a source's change if it is much of that, and else its rows.
func (w refresh) samples(s strategy, work int64) (samples []delta.Sample) {
	for i, in := range w.table.Inputs {
		sample := delta.Sample{Of: in.Snapshot.Size(), Rows: in.Snapshot.Sample, InFiles: in.Snapshot.RowsInFiles}
		if s.kind == incremental && s.sources[i] != nil && 2*planner.ChangedRows(s.sources[i]) >= work {
			sample.Weighted, sample.InFiles = true, nil
			sample.Rows = func(ctx context.Context, columns []string) (array.RecordReader, error) {
				return s.sources[i].Change(ctx, columns)
			}
		}
		samples = append(samples, sample)
	}
	return samples
}

// asSplit is the refresh, and the strategy, that a split was planned for.
func (w refresh) asSplit(ctx context.Context, clock reading, part *sharing) (_ refresh, s strategy, err error) {
	if w, err = w.at(part.Positions); err != nil {
		return w, s, err
	}
	w.DataTime = part.DataTime
	s = strategy{
		kind: rebuild, reason: part.Reason, fallback: part.Fallback, first: w.table.Stored == nil, mustCommit: true,
		clock: reading{time: part.Clock, held: clock.held}, mostChanged: part.MostChanged, sharing: part,
	}
	if !part.Rebuild {
		changes, err := w.findChanges(ctx)
		s.kind, s.sources = incremental, changes.sources
		return w, s, err
	}
	return w, s, nil
}

// at is the refresh with its inputs at other positions. It fails with [lake.ErrOtherBase] if their columns differ.
func (w refresh) at(positions []json.RawMessage) (refresh, error) {
	moved := *w.table
	moved.Inputs = slices.Clone(moved.Inputs)
	for i, used := range moved.Plan.Inputs() {
		in := &moved.Inputs[i]
		if bytes.Equal(in.Snapshot.Position(), positions[i]) {
			continue
		}
		snapshot, err := in.Snapshot.At(positions[i])
		if err != nil {
			return w, err
		}
		if columns, err := snapshot.Identity(used.Columns); err != nil || columns != in.Columns {
			return w, lake.ErrOtherBase
		}
		in.Snapshot = snapshot
	}
	w.table = &moved
	return w, nil
}

// isAheadOf reports whether the refresh has more to do after a split. It has not if any of its own snapshots may
// be the older, as those of a slow job are, since the table must not move backwards.
func (w refresh) isAheadOf(split *shards.Split, clock reading) bool {
	noOlder, newer := compareInputs(w.table, split.Positions)
	return noOlder && (newer || clock.time.After(split.Clock))
}

// compareInputs reports whether all of a table's inputs are sure to be at some positions or past them, and whether
// one is past.
func compareInputs(t *project.Planned, positions []json.RawMessage) (noOlder, newer bool) {
	for i, in := range t.Inputs {
		own := in.Snapshot.Position()
		if !lake.PositionPrecedes(positions[i], own) {
			return false, false
		}
		newer = newer || !bytes.Equal(own, positions[i])
	}
	return true, newer
}
