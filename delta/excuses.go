package delta

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// excuses decides whether a table that differs from one run of its query is right
// all the same, because SQL leaves the result open: by ties, or by sketches. To
// find out how open, it evaluates variants of the operators from scratch.
type excuses struct {
	*workspace
	of      *Plan
	sources []zset.Table
	now     time.Time
}

// allow returns what is left of a difference, and notes what it allowed.
func (x excuses) allow(difference, table rel, v *Verdict) rel {
	if x.withinSketchError(table) {
		v.Notes = append(v.Notes, sketchNote)
		return x.empty(table.cols)
	}
	if reversed, hasTies := x.variant(reverseTies); hasTies {
		ours, _ := x.variant(func(*ir.Plan) bool { return true })
		if !x.differ(ours, reversed).isEmpty() && x.differ(ours, table).isEmpty() {
			v.Notes = append(v.Notes, tiedNote)
			return x.empty(table.cols)
		}
	}
	return difference
}

// variant evaluates a copy of the plan, if alter finds something to change in it.
func (x excuses) variant(alter func(*ir.Plan) bool) (rel, bool) {
	tree, err := decode(x.of.encoded)
	if !x.check(err) || !alter(tree) {
		return x.empty(x.plan.Output), false
	}
	job := Refresh{Rebuild: true, Now: x.now}
	for _, table := range x.sources {
		job.Sources = append(job.Sources, unchanged{Table: table})
	}
	original := x.plan
	defer func() { x.plan = original }()
	x.plan = tree
	return newCircuit(x.workspace, job, notes{}).build(), true
}

// unchanged lends a table to a rebuild, which asks for no change.
type unchanged struct{ zset.Table }

func (unchanged) ChangeSize() int64 { return 0 }

func (unchanged) Change(context.Context, []string) (array.RecordReader, error) { return nil, nil } //nolint:nilnil // an empty stream

func reverseTies(plan *ir.Plan) (found bool) {
	reverse := func(ties []ir.Order) {
		for i := range ties {
			ties[i], found = ties[i].Reversed(), true
		}
	}
	for _, n := range plan.Nodes {
		reverse(n.Ties)
		for _, call := range n.Calls {
			reverse(call.Ties)
		}
		eachExpr(n, func(e *ir.Expr) {
			if e.Tag == ir.TieOrder {
				e.Text[0], found = sq.String(string(ir.Order{}.Reversed().Direction())), true
			}
		})
	}
	return found
}

func eachExpr(n *ir.Node, visit func(*ir.Expr)) {
	exprs := slices.Clone(n.Where)
	for _, def := range n.Defs {
		exprs = append(exprs, def.Expr)
	}
	for _, e := range exprs {
		e.Walk(visit)
	}
}
