package planner

import (
	"slices"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// symbolicClock is what the clock functions read while a query is bound. The
// cast fails, so the kernel cannot fold it into a constant; yet it is not
// volatile, so filters on it are pushed down like any other.
const (
	clockText     = "the clock of the refresh"
	symbolicClock = "CAST(CAST('" + clockText + "' AS VARCHAR) AS TIMESTAMPTZ)"
)

func isSymbolicClock(node ast) bool {
	return node.class() == "CAST" && node.child("child").child("child").child("literal").text("text") == clockText
}

func (b *builder) clockColumn() ir.ID {
	if b.clock == nil {
		b.clock = &ir.Node{Op: ir.Clock, Cols: []ir.ID{b.column("now()", sq.TimestampTZ)}}
	}
	return b.clock.Cols[0]
}

// reads tells whether an expression reads the clock, and whether anything else.
func (b *builder) reads(e *ir.Expr) (clock, rows bool) {
	ids := ir.Columns(e)
	clock = b.clock != nil && slices.Contains(ids, b.clock.Cols[0])
	return clock, len(ids) > 1 || len(ids) == 1 && !clock
}

// withClock rewrites expressions to read the clock from columns that it adds to n.
func (b *builder) withClock(n *ir.Node, exprs []*ir.Expr) (*ir.Node, []*ir.Expr) {
	exprs = slices.Clone(exprs)
	for i, e := range exprs {
		exprs[i] = b.liftClock(e, &n)
	}
	return n, exprs
}

// liftClock replaces each comparison between a row and the clock by a column of
// the side that has the row, which costs only the rows that cross the bound.
// Any other clock value is joined to every row of the first side.
func (b *builder) liftClock(e *ir.Expr, sides ...**ir.Node) *ir.Expr {
	clock, rows := b.reads(e)
	if !clock {
		return e
	}
	if !rows {
		value, id := b.clockValue(e)
		*sides[0] = &ir.Node{Op: ir.Join, Inputs: []*ir.Node{*sides[0], value}, Recomputes: "every row holds a value of the clock"}
		return ir.Col(id)
	}
	for _, side := range sides {
		if mark := b.threshold(e, side); mark != 0 {
			return ir.Col(mark)
		}
	}
	lifted := *e
	lifted.Args = nil
	for _, arg := range e.Args {
		lifted.Args = append(lifted.Args, b.liftClock(arg, sides...))
	}
	return &lifted
}

// clockValue is one row with one value, so that it changes only when that value
// does: current_date once a day.
func (b *builder) clockValue(e *ir.Expr) (*ir.Node, ir.ID) {
	defs, ids := b.define([]*ir.Expr{e})
	return &ir.Node{Op: ir.Project, Inputs: []*ir.Node{b.clock}, Defs: defs}, ids[0]
}

// threshold adds e to n as a column, if e compares n's rows with the clock.
func (b *builder) threshold(e *ir.Expr, n **ir.Node) ir.ID {
	if e.Tag.Mirror() == "" {
		return 0
	}
	value, op, bound := e.Args[0], e.Tag, e.Args[1]
	if clock, _ := b.reads(value); clock {
		value, op, bound = bound, op.Mirror(), value
	}
	valueMoves, _ := b.reads(value)
	_, boundVaries := b.reads(bound)
	if valueMoves || boundVaries || !providesAll(*n, ir.Columns(value)) {
		return 0
	}
	left := b.projectOne(n, value)
	row, right := b.clockValue(bound)
	*n = &ir.Node{Op: ir.Threshold, Inputs: []*ir.Node{*n, row}, On: []ir.Cond{{Left: left, Op: op, Right: right}}, Mark: b.column("", sq.Boolean)}
	return (*n).Mark
}
