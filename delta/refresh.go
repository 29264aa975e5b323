package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/internal/circuit"
	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/delta/internal/target"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/planner"
)

// Strategy is how a refresh computes a table's rows. The engine follows it, and
// never turns to another. With each, the result is the difference to the stored rows.
type Strategy int

const (
	// Incremental takes in the sources' changes. It needs the state and the Metadata
	// of the last refresh. A plan without operators runs its query, if anything changed.
	Incremental Strategy = iota
	// Rebuild computes all rows and all state from scratch, by the operators.
	Rebuild
	// Recompute runs the query as it is written, and keeps no state.
	Recompute
	// Carry takes a table to a new plan, and keeps what Refresh.Carryover says. The state that is kept takes
	// in the sources' changes, and the rest is built from it.
	Carry
)

// Refresh is what it takes to bring one table up to date.
type Refresh struct {
	Plan     *planner.Plan
	Strategy Strategy
	// Sources are in the order of Plan.Inputs. Only Incremental and Carry ask for their changes.
	Sources []zset.Source
	// SourceIndexes, if set, may serve lookups in place of the Sources. A Rebuild tells it
	// which it foresees.
	SourceIndexes zset.SourceIndexes
	// State must be empty for a Rebuild, and have just the Carryover's Moves for Carry. Recompute does not use it.
	State zset.State
	// Metadata is that of the last refresh's Result. Only Incremental reads it.
	Metadata Metadata
	// Target has the table's stored rows, in Plan.Schema. It is nil if there is no table yet.
	Target zset.Table
	// Carryover and Former are for Carry. Former has the stored rows in the columns of the last refresh.
	Carryover *Carryover
	Former    zset.Table
	// Kept is for a plan that is Keyed.
	Kept Kept
	// SortBy is the order of the inserted rows. The default is Plan.Key.
	SortBy []string
	// Replace, if set, is computed again from the sources, frozen rows included.
	Replace *Span
	// Shard, if set, is the only part of the rows to compute.
	Shard *Shard
	// Exchange has what Engine.Exchange stored of all the pieces, if the Shard's Division has any.
	Exchange zset.State
	// FreezeUpdated writes the row that an update turns into a frozen one. Without it that row only goes, as
	// it should at a clock that may have to be taken back. See Plan.FreezesByUpdate.
	FreezeUpdated bool
	// MostChanged, if set, ends an Incremental refresh whose rewritten files turn out to hold more changed rows.
	MostChanged int64
	// Now is the clock of this refresh, and Previous that of the last.
	Now, Previous time.Time
}

// Kept is what a table with history, identity or stamps knows besides its rows: LastIdentity, the highest
// number given out; Retired, which has the numbers of deleted keys, and to which a refresh adds; OpenEnd, what
// valid_to holds on its current rows; and, for a new history, a Seed. The caller stores it with the table.
type Kept = target.Kept

// RetiredError rewords a failure to read Kept.Retired, which no rebuild mends.
func RetiredError(err error) error { return target.RetiredError(err) }

// Seed is the rows that a new history starts from.
type Seed = target.Seed

// Span is the rows of a result with From <= Column < To. The bounds are text that
// SQL casts to the column's type.
type Span struct {
	Column, From, To string
}

// Result is the change to a table: rows to insert, and positions of rows to delete.
type Result struct {
	Inserted, Deleted int64
	// Recomputed names the operators that went over all of their input in an
	// incremental refresh. It is "query" alone if the query ran as it is written.
	Recomputed []string
	// StateChanged is set if runs were written.
	StateChanged bool
	// Metadata is to be stored with the state, for the next refresh.
	Metadata Metadata

	change *target.Change
	// readRows, if set, fills in the change's Rows. lent is set if another Result frees them.
	readRows func()
	lent     bool
}

// Inserts streams the new rows, sorted. It has the columns of Plan.Schema, but
// UUID and fixed values come as binary, and nested fields may be named otherwise.
func (r *Result) Inserts(ctx context.Context) (array.RecordReader, error) {
	return r.change.Workspace.OpenSorted(ctx, r.change.Inserts)
}

// Deletes streams zset.File and zset.Position of the rows to delete, sorted.
func (r *Result) Deletes(ctx context.Context) (array.RecordReader, error) {
	return r.change.Workspace.Open(ctx, r.change.Deletes)
}

// Numbered returns the next Kept.LastIdentity, and reports whether Kept.Retired was added to.
func (r *Result) Numbered() (last int64, retired bool) {
	if merged := r.change.Merged; merged != nil {
		return merged.LastIdentity, merged.Retired
	}
	return 0, false
}

// Close frees the result. Release its streams first.
func (r *Result) Close() {
	if !r.lent {
		r.change.Workspace.Close()
	}
}

// Refresh computes the change to a table, and writes the new runs of its state.
// After zset.ErrDamagedState or ErrThawed, try a Rebuild. After ErrEvaluation or
// ErrInternal, try the next Strategy, and after ErrTooMuchChanged a Recompute.
func (e *Engine) Refresh(ctx context.Context, job Refresh) (*Result, error) {
	last, err := job.validate()
	if err != nil {
		return nil, err
	}
	rows, total := job.sizes()
	w := e.pool.Admit(ctx, job.Plan.Tree(), rows, total)
	result := e.refresh(w, job, last)
	if !job.takesChanges() && w.RetryWithoutBulk() {
		result = e.refresh(w, job, last)
	}
	if w.Err != nil {
		w.Close()
		return nil, w.Err
	}
	return result, nil
}

// refresh follows the job's strategy in an empty workspace.
func (e *Engine) refresh(w *rel.Workspace, job Refresh, last circuit.Metadata) *Result {
	c := e.newCircuit(w, job)
	job.fitToShard(c)
	var change *target.Change
	switch hasOperators := w.Plan.Whole == ""; {
	case job.Strategy == Incremental && hasOperators:
		change = c.Incremental(last)
	case job.Strategy == Incremental:
		change = c.RecomputeIfChanged(job.changedRows() != 0)
	case job.Strategy == Carry:
		change = c.Carry(job.Carryover)
	case job.Strategy == Rebuild && hasOperators:
		change = c.Rebuild()
	default:
		change = c.Recompute()
	}
	stateChanged := c.Write()
	encoded, err := json.Marshal(c.Metadata)
	c.Check(err)
	return &Result{
		Inserted: change.Inserted, Deleted: change.Deleted, change: change,
		Recomputed: c.Recomputed, StateChanged: stateChanged, Metadata: encoded,
	}
}

func (e *Engine) newCircuit(w *rel.Workspace, job Refresh) *circuit.Circuit {
	return circuit.New(w, circuit.Job{
		Sources: job.Sources, SourceIndexes: job.SourceIndexes, State: job.State, Former: job.Former,
		Target: job.Target, Kept: job.Kept, SortBy: job.SortBy, Replace: (*circuit.Span)(job.Replace),
		FreezeUpdated: job.FreezeUpdated, MostChanged: job.MostChanged, Now: job.Now, Previous: job.Previous,
		Shard: job.Shard.inCircuit(), Exchange: job.Exchange,
	}, circuit.Thresholds(e.thresholds), circuit.Building)
}

// validate returns the metadata that the refresh starts from.
func (job Refresh) validate() (circuit.Metadata, error) {
	if want := len(job.Plan.Tree().Sources); len(job.Sources) != want {
		return circuit.Metadata{}, fmt.Errorf("the plan reads %d tables, but %d were given", want, len(job.Sources))
	}
	switch job.Strategy {
	case Rebuild, Recompute:
		return circuit.Metadata{}, nil
	case Carry:
		if job.Carryover == nil || job.Replace != nil {
			return circuit.Metadata{}, errors.New("the strategy Carry needs a Carryover, and replaces no span")
		}
		return circuit.Metadata{}, nil
	case Incremental:
		last, err := job.Metadata.decode()
		if last.NoState {
			err = fmt.Errorf("%w: the last refresh kept none", zset.ErrDamagedState)
		}
		return last, err
	}
	return circuit.Metadata{}, fmt.Errorf("there is no strategy %d", job.Strategy)
}

// takesChanges reports whether operators will do no more than take in the sources' changes.
func (job Refresh) takesChanges() bool {
	return job.Strategy == Incremental && job.Plan.Tree().Whole == "" || job.Strategy == Carry && job.Carryover.RowsKept
}

// changedRows estimates the rows in the sources' changes.
func (job Refresh) changedRows() (rows int64) {
	for _, source := range job.Sources {
		rows += source.ChangeSize()
	}
	return rows
}

// sizes estimates the rows that a refresh starts from, and those of its sources.
func (job Refresh) sizes() (rows, total int64) {
	for _, source := range job.Sources {
		total += source.Size() + source.ChangeSize()
	}
	recomputes := slices.ContainsFunc(job.Plan.Tree().Nodes, func(n *ir.Node) bool { return n.Recomputes != "" })
	if !job.takesChanges() || job.Replace != nil || recomputes {
		return total, total
	}
	return job.changedRows(), total
}
