package planner

import (
	"maps"
	"slices"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// pair sorts the conditions of a join with sides into On, Where and a filter on
// the right side.
func (b *builder) pair(op ir.Op, l, r *ir.Node, conditions []*ir.Expr) *ir.Node {
	n := &ir.Node{Op: op, Inputs: []*ir.Node{l, r}}
	sides := []**ir.Node{&n.Inputs[0], &n.Inputs[1]}
	for _, e := range conditions {
		e = b.liftClock(e, sides...)
		if len(ir.Columns(e)) == 0 || sideOf(e, sides) == 1 {
			n.Inputs[1] = b.filter(n.Inputs[1], e)
		} else if cond, first, ok := b.comparison(e, sides); !ok {
			n.Where = append(n.Where, e)
		} else if first == 0 {
			n.On = append(n.On, cond)
		} else {
			n.On = append(n.On, cond.Mirror())
		}
	}
	return n
}

func onlyEqualities(n *ir.Node) bool {
	return len(n.Where) == 0 && !slices.ContainsFunc(n.On, func(c ir.Cond) bool { return !c.Op.IsEquality() })
}

// match makes a left, semi, anti or exists join. Where keys alone decide a
// match, the right side's rows are counted by key, so that a new row under a key
// that has others changes nothing else.
func (b *builder) match(op ir.Op, l, r *ir.Node, conditions []*ir.Expr) *ir.Node {
	n := b.pair(op, l, r, conditions)
	if op == ir.Exists {
		n.Mark = b.column("exists", sq.Boolean)
	}
	if keys := rightKeys(n.On); onlyEqualities(n) && !unique(n.Inputs[1], keys) {
		if counts := b.distinct(n.Inputs[1], keys); op == ir.Left {
			n.Inputs = append(n.Inputs, counts)
		} else {
			n.Inputs[1] = counts
		}
	}
	return n
}

// exists adds a column to l that tells whether r has a match.
func (b *builder) exists(l **ir.Node, r *ir.Node, conditions ...*ir.Expr) *ir.Expr {
	*l = b.match(ir.Exists, *l, r, conditions)
	return ir.Col((*l).Mark)
}

// markJoin adds the three-valued result of IN or ANY to l: true if some row of r
// matches, else NULL if some row might, else false.
func (b *builder) markJoin(l **ir.Node, r *ir.Node, conditions []*ir.Expr) ir.ID {
	var certain, nullable []*ir.Expr
	for _, e := range conditions {
		if e.Tag == ir.Same || e.Tag == ir.Distinct {
			certain = append(certain, e)
		} else {
			nullable = append(nullable, e)
		}
	}
	matches := b.exists(l, r, conditions...)
	if len(nullable) == 0 {
		return matches.Col
	}
	isNull := func(e *ir.Expr) *ir.Expr { return ir.Tagged(ir.Logic, "%s IS NULL", e) }
	var might *ir.Expr
	if left, right := operands(nullable, r); left != nil {
		// Not local to a key: a first NULL, or a first row, changes every answer.
		anyNull := b.exists(l, r, append(slices.Clip(certain), isNull(right))...)
		might = ir.F("%s OR %s AND %s", anyNull, isNull(left), b.exists(l, r, certain...))
	} else {
		might = b.exists(l, r, append(certain, isNull(allOf(nullable...)))...)
	}
	return b.projectOne(l, ir.F("CASE WHEN %s THEN TRUE WHEN %s THEN NULL ELSE FALSE END", matches, might))
}

// operands splits a lone comparison into the side without r's columns and the side with only them.
func operands(conditions []*ir.Expr, r *ir.Node) (left, right *ir.Expr) {
	if e := conditions[0]; len(conditions) == 1 && e.Tag.Mirror() != "" {
		for i, arg := range e.Args {
			other := e.Args[1-i]
			if providesAll(r, ir.Columns(arg)) && !slices.ContainsFunc(ir.Columns(other), func(id ir.ID) bool { return provides(r, id) }) {
				return other, arg
			}
		}
	}
	return nil, nil
}

// singleJoin is a left join that fails where a row has more than one match.
func (b *builder) singleJoin(l, r *ir.Node, conditions []*ir.Expr) *ir.Node {
	n := b.match(ir.Left, l, r, conditions)
	if unique(n.Inputs[1], rightKeys(n.On)) {
		return n
	}
	if len(n.Inputs) < 3 {
		b.fail("a scalar subquery that is correlated by more than equalities")
		return n
	}
	counts := n.Inputs[2]
	crowded := b.filter(counts, ir.F("%s > 1", ir.Col(counts.Calls[0].ID)))
	check := &ir.Node{Op: ir.Exists, Inputs: []*ir.Node{n.Inputs[0], crowded}, On: n.On, Mark: b.column("several rows", sq.Boolean)}
	n.Inputs[0] = b.filter(check, ir.F("CASE WHEN %s THEN error('More than one row returned by a subquery used as an expression') ELSE TRUE END", ir.Col(check.Mark)))
	return n
}

// fullJoin is a left join, and the rows of r that match nothing.
func (b *builder) fullJoin(l, r *ir.Node, conditions []*ir.Expr, s scope) input {
	left, rest := b.match(ir.Left, l, r, conditions), b.match(ir.Anti, r, l, conditions)
	n := &ir.Node{Op: ir.Union, Branches: make([][]ir.ID, 2)}
	pad := &ir.Node{Op: ir.Project, Inputs: []*ir.Node{rest}}
	n.Inputs = []*ir.Node{left, pad}
	// Like a scan, the union gains a column when that is first read.
	out := input{node: n, scope: maps.Clone(s)}
	for name, column := range s {
		out.scope[name] = func() ir.ID {
			id := column()
			if at := slices.Index(n.Branches[0], id); at >= 0 {
				return n.Cols[at]
			}
			other := b.padded(rest, []ir.ID{id}, func(id ir.ID) bool { return provides(r, id) })
			pad.Defs = append(pad.Defs, other.node.Defs...)
			n.Cols, n.Branches[0], n.Branches[1] = append(n.Cols, b.like(id)), append(n.Branches[0], id), append(n.Branches[1], other.cols[0])
			return n.Cols[len(n.Cols)-1]
		}
	}
	return out
}

func (b *builder) asOf(l, r *ir.Node, conditions []*ir.Expr, outer bool) *ir.Node {
	n := b.pair(ir.AsOf, l, r, conditions)
	n.Outer = outer
	slices.SortStableFunc(n.On, func(x, y ir.Cond) int {
		rank := map[bool]int{false: 1}
		return rank[x.Op.IsEquality()] - rank[y.Op.IsEquality()]
	})
	last := slices.IndexFunc(n.On, func(c ir.Cond) bool { return !c.Op.IsEquality() })
	if len(n.Where) > 0 || last < 0 || last != len(n.On)-1 || n.On[last].Op.Mirror() == n.On[last].Op {
		b.fail("an as-of join with more than equalities and one inequality")
		return l
	}
	time := n.On[last]
	extreme := map[bool]string{true: "max", false: "min"}[time.Op == ir.Greater || time.Op == ir.GreaterEqual]
	latest := b.distinct(n.Inputs[1], rightKeys(n.On))
	latest.Calls = append(latest.Calls, ir.Call{ID: b.like(time.Right), Function: extreme, Fold: ir.Extreme, Args: []*ir.Expr{ir.Col(time.Right)}})
	n.Inputs = append(n.Inputs, latest)
	return n
}
