package delta

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Frozen rows are left out of the final change:
//
//	Δ = σ¬frozen(ΔQ)
//
// So deleting a frozen day's orders deletes no row. Where the condition is one on
// an operator's keys, the operator ignores and forgets those keys too.

// ErrThawed reports that frozen rows may be frozen no longer. The cure is a rebuild.
var ErrThawed = errors.New("frozen rows may have thawed")

// frozenAt is the plan's condition on its output columns, at a reading of the clock.
func (w *workspace) frozenAt(e *ir.Expr, now time.Time) *ir.Expr {
	return e.Replace(func(part *ir.Expr) *ir.Expr {
		if part.Col != 0 {
			return ir.Col(w.plan.Output[part.Col-1])
		} else if part.Tag == ir.Now {
			return ir.Literal(sq.Time(now))
		}
		return nil
	})
}

// live is the condition that a row of the result is not frozen, if any can be.
func (w *workspace) live(now time.Time) []sq.SQL {
	if w.plan.Frozen == nil {
		return nil
	}
	return []sq.SQL{sq.F("(%s) IS NOT TRUE", w.frozenAt(w.plan.Frozen, now).SQL())}
}

// checkThaw fails unless all that was frozen at the last refresh still is.
func (c *circuit) checkThaw() {
	if !c.plan.Frozen.ReadsNow() {
		return
	}
	values, monotone := c.plan.Frozen.UpperBounds()
	kept := sq.SQL("(%s) <= (%s)")
	if !monotone {
		values, kept = clockValues(c.plan.Frozen), "(%s) IS NOT DISTINCT FROM (%s)"
	}
	if !c.exists("(SELECT 1)", sq.Each(values, func(e *ir.Expr) sq.SQL {
		return sq.F(kept, c.frozenAt(e, c.job.Previous).SQL(), c.frozenAt(e, c.job.Now).SQL())
	})...) {
		c.check(ErrThawed)
	}
}

// clockValues lists the largest parts of e that read the clock and no column.
func clockValues(e *ir.Expr) (values []*ir.Expr) {
	if e.ReadsNow() && len(ir.Columns(e)) == 0 {
		return []*ir.Expr{e}
	}
	for _, arg := range e.Args {
		values = append(values, clockValues(arg)...)
	}
	return values
}

// freeze notes, from n downwards, the nodes whose rows reach only frozen rows of
// the result if they meet a condition.
func (c *circuit) freeze(n *ir.Node, frozen *ir.Expr) {
	among := func(ids []ir.ID) bool {
		return !slices.ContainsFunc(ir.Columns(frozen), func(id ir.ID) bool { return !slices.Contains(ids, id) })
	}
	keyed := n.Op == ir.Aggregate || n.Op == ir.TopK || n.Op == ir.Window
	if c.readers[n] > 1 || !among(n.Out) || keyed && (!among(n.Keys) || len(n.Keys) == 0) {
		return
	}
	below := n.Inputs
	switch n.Op {
	case ir.Aggregate, ir.TopK, ir.Window, ir.Filter, ir.Join, ir.Project:
	case ir.Left, ir.Semi, ir.Anti, ir.Exists, ir.Threshold:
		below = below[:1]
	case ir.Scan:
	default:
		return
	}
	// Down here it can meet rows that a filter would have kept from it.
	c.alive[n] = []sq.SQL{sq.F("TRY(%s) IS NOT TRUE", frozen.SQL())}
	frozen = frozen.Replace(func(part *ir.Expr) *ir.Expr {
		if at := slices.IndexFunc(n.Defs, func(d ir.Def) bool { return d.ID == part.Col }); at >= 0 && !strings.Contains(string(n.Defs[at].Expr.SQL()), `"error"(`) {
			return n.Defs[at].Expr
		}
		return nil
	})
	for _, input := range below {
		c.freeze(input, frozen)
	}
}
