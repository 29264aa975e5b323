package rel

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/planner"
)

// The ways in which a statement fails. Package delta says what each means to its caller.
var (
	ErrEvaluation = errors.New("the query failed")
	ErrInternal   = errors.New("a bug in refresher")
)

// Workspace holds the kernel's tables for one evaluation.
//
// The first error is kept in err. After it nothing runs, and every relation is
// empty, so that an operator reads as its equation and the caller checks once.
type Workspace struct {
	*session
	Plan *ir.Plan
}

// session is the part of a workspace that variants of one plan share.
type session struct {
	Ctx    context.Context // a workspace lives for one call
	pool   *Pool
	kernel *kernel.Kernel
	schema sq.SQL
	tables int
	room   int64
	// fewRows is set if the session is known to start from too few rows to fill the room.
	fewRows bool
	// singleThreaded is set if the session runs in the single-threaded engine.
	singleThreaded bool
	// frugal is set if it keeps whole rows out of the kernel's sorts and hash tables: see frugal.go.
	frugal bool
	// endPaging is set while it is paged.
	endPaging func()
	// leaveDisk is set if its schema is in a catalog on disk, which that removes.
	leaveDisk func()
	// staged has pairs of a local copy and the file that it is of.
	staged []string
	// readsDeleted is set once a local copy with deleted rows is read. noBulk forbids copies.
	readsDeleted, noBulk bool

	Err error
}

// Variant is the same workspace, for an altered copy of its plan.
func (w *Workspace) Variant(plan *ir.Plan) *Workspace { return &Workspace{w.session, plan} }

// reset makes the workspace ready and empty, again if it has failed.
func (w *Workspace) reset() {
	w.disconnect()
	if tryOf(w.Ctx) == pagedTry {
		w.endPaging = w.pool.page()
	}
	w.kernel, w.schema, w.Err = w.pool.connect(w.Ctx, w.singleThreaded, w.room)
	if w.Err == nil && w.frugal && w.endPaging == nil && w.hasManyColumns() {
		w.Err = w.moveToDisk()
	}
	if w.Err == nil && !w.fewRows {
		w.Err = w.kernel.ExpectManyRows(w.Ctx, w.mostColumns())
	}
}

func (w *Workspace) disconnect() {
	if w.kernel != nil {
		// At worst the tables stay until the engine is closed.
		_ = w.kernel.Run(context.WithoutCancel(w.Ctx), sq.F("DROP SCHEMA %s CASCADE", w.schema))
		if w.leaveDisk != nil {
			w.leaveDisk()
			w.leaveDisk = nil
		}
		w.kernel.Close()
		w.kernel = nil
	}
	if w.endPaging != nil {
		w.endPaging()
		w.endPaging = nil
	}
}

// Close frees the tables, and lets waiting refreshes in.
func (w *Workspace) Close() {
	w.disconnect()
	if w.room > 0 {
		w.pool.room.Release(w.room)
		w.pool.admitted.Add(-1)
		w.room = 0
	}
}

// Impossible is SQL that stops a refresh whose state and change contradict each other.
const (
	impossibleText = "a row is deleted more often than it was inserted"
	Impossible     = "error('" + impossibleText + "')"
)

// Check keeps err if it is the first, and reports whether all is well.
func (w *Workspace) Check(err error) bool {
	failed, inKernel := errors.AsType[*kernel.Error](err)
	if inKernel {
		failed.Message = strings.NewReplacer(w.staged...).Replace(failed.Message)
	}
	switch {
	case w.Err != nil || err == nil:
	case !inKernel || failed.Exhausted:
		w.Err = err
	case strings.Contains(failed.Message, impossibleText):
		w.Err = fmt.Errorf("%w: %s", zset.ErrDamagedState, impossibleText)
	case failed.Invalid:
		failed.Message = w.Plan.Values.Message(failed.Message)
		w.Err = fmt.Errorf("%w: the SQL that it generated is invalid: %w", ErrInternal, failed)
	default:
		failed.Message = planner.InUserWords(w.Plan, failed.Message)
		w.Err = fmt.Errorf("%w: %w", ErrEvaluation, failed)
	}
	return w.Err == nil
}

func (w *Workspace) newTable() sq.SQL {
	w.tables++
	return w.schema + ".t" + sq.Int(w.tables)
}

// Tables counts the tables that were made so far, which is about one for each statement.
func (w *Workspace) Tables() int { return w.tables }

// Store runs a query into a new table.
func (w *Workspace) Store(query sq.SQL) (table sq.SQL, rows int64) {
	table = w.newTable()
	if w.Err == nil {
		var err error
		if rows, err = w.kernel.Create(w.Ctx, table, query); w.Check(err) {
			return table, rows
		}
	}
	return table, 0
}

// numbers evaluates aggregates to whole numbers, with 0 for NULL.
func (w *Workspace) numbers(query sq.Select) []int64 {
	if w.Err == nil {
		query.List = sq.Each(
			query.List,
			func(aggregate sq.SQL) sq.SQL { return sq.Cast(sq.F("coalesce(%s, 0)", aggregate), sq.BigInt) },
		)
		if numbers, err := w.kernel.Numbers(w.Ctx, query.SQL()); w.Check(err) {
			return numbers
		}
	}
	return make([]int64, len(query.List))
}

// Exists reports whether any row meets the conditions.
func (w *Workspace) Exists(from sq.SQL, where ...sq.SQL) bool {
	return w.numbers(sq.Select{List: []sq.SQL{"count(*)"}, From: from, Where: where})[0] > 0
}

// Weights are the totals of a Z-set's weights, by sign. Neither is negative.
type Weights struct{ Positive, Negative int64 }

// Count adds up the weights of a kept relation.
func (w *Workspace) Count(z Set) Weights {
	if z.Unit {
		return Weights{Positive: z.Size}
	}
	totals := w.numbers(sq.Select{List: []sq.SQL{"sum(greatest(w, 0))", "sum(greatest(-w, 0))"}, From: z.Query})
	return Weights{totals[0], totals[1]}
}

// CountKeys counts the rows of a relation, and estimates its distinct keys.
func (w *Workspace) CountKeys(z Set, keys []ir.ID) (rows, distinct int64) {
	estimate := sq.F("approx_count_distinct(hash(%s))", sq.List(ir.Names(keys)...))
	counts := w.numbers(sq.Select{List: []sq.SQL{"count(*)", estimate}, From: z.Query})
	return counts[0], counts[1]
}
