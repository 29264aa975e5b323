package delta

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
)

// workspace holds the kernel's tables for one evaluation.
//
// The first error is kept in err. After it nothing runs, and every relation is
// empty, so that an operator reads as its equation and the caller checks once.
type workspace struct {
	*session
	plan *ir.Plan
}

// session is the part of a workspace that variants of one plan share.
type session struct {
	ctx    context.Context // a workspace lives for one call
	engine *Engine
	kernel *kernel.Kernel
	schema sq.SQL
	tables int
	room   int64
	// light is set if the session runs in the light kernel.
	light bool
	// staged has pairs of a local copy and the file that it is of.
	staged []string
	// readsDeleted is set once a local copy with deleted rows is read. noBulk forbids copies.
	readsDeleted, noBulk bool

	err error
}

// reset makes the workspace ready and empty, again if it has failed.
func (w *workspace) reset() {
	w.disconnect()
	w.kernel, w.schema, w.err = w.engine.connect(w.ctx, w.light)
}

func (w *workspace) disconnect() {
	if w.kernel != nil {
		// At worst the tables stay until the engine is closed.
		_ = w.kernel.Run(context.WithoutCancel(w.ctx), sq.F("DROP SCHEMA %s CASCADE", w.schema))
		w.kernel.Close()
		w.kernel = nil
	}
}

func (w *workspace) close() {
	w.disconnect()
	if w.room > 0 {
		w.engine.room.Release(w.room)
		w.engine.admitted.Add(-1)
		w.room = 0
	}
}

// impossible is SQL that stops a refresh whose state and change contradict each other.
const (
	impossibleText = "a row is deleted more often than it was inserted"
	impossible     = "error('" + impossibleText + "')"
)

// check keeps err if it is the first, and reports whether all is well.
func (w *workspace) check(err error) bool {
	failed, inKernel := errors.AsType[*kernel.Error](err)
	if inKernel {
		failed.Message = strings.NewReplacer(w.staged...).Replace(failed.Message)
	}
	switch {
	case w.err != nil || err == nil:
	case !inKernel || failed.Exhausted:
		w.err = err
	case strings.Contains(failed.Message, impossibleText):
		w.err = fmt.Errorf("%w: %s", zset.ErrDamagedState, impossibleText)
	default:
		failed.Message = newLabels(w.plan).in(failed.Message)
		w.err = fmt.Errorf("%w: %w", ErrEvaluation, failed)
	}
	return w.err == nil
}

func (w *workspace) newTable() sq.SQL {
	w.tables++
	return w.schema + ".t" + sq.Int(w.tables)
}

// store runs a query into a new table.
func (w *workspace) store(query sq.SQL) (table sq.SQL, rows int64) {
	table = w.newTable()
	if w.err == nil {
		var err error
		if rows, err = w.kernel.Create(w.ctx, table, query); w.check(err) {
			return table, rows
		}
	}
	return table, 0
}

// numbers evaluates aggregates to whole numbers, with 0 for NULL.
func (w *workspace) numbers(query sq.Select) []int64 {
	if w.err == nil {
		query.List = sq.Each(query.List, func(aggregate sq.SQL) sq.SQL { return sq.Cast(sq.F("coalesce(%s, 0)", aggregate), sq.BigInt) })
		if numbers, err := w.kernel.Numbers(w.ctx, query.SQL()); w.check(err) {
			return numbers
		}
	}
	return make([]int64, len(query.List))
}

// exists reports whether any row meets the conditions.
func (w *workspace) exists(from sq.SQL, where ...sq.SQL) bool {
	return w.numbers(sq.Select{List: []sq.SQL{"count(*)"}, From: from, Where: where})[0] > 0
}

// weights are the totals of a Z-set's weights, by sign. Neither is negative.
type weights struct{ positive, negative int64 }

// count adds up the weights of a kept relation.
func (w *workspace) count(z rel) weights {
	if z.unit {
		return weights{positive: z.size}
	}
	totals := w.numbers(sq.Select{List: []sq.SQL{"sum(greatest(w, 0))", "sum(greatest(-w, 0))"}, From: z.query})
	return weights{totals[0], totals[1]}
}
