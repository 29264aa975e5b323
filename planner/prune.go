package planner

import (
	"slices"

	"github.com/refresher/refresher/internal/ir"
)

// prune finishes a plan: it drops what no one reads, sets what each node passes
// on, and settles the things that depend on that.
func prune(plan *ir.Plan, root *ir.Node) {
	needs := map[*ir.Node][]ir.ID{root: plan.Output}
	for _, n := range slices.Backward(ir.Sorted(root)) {
		if _, reached := needs[n]; !reached {
			continue
		}
		n.Out = slices.Sorted(slices.Values(needs[n]))
		dropUnused(n)
		for i, input := range n.Inputs {
			needs[input] = addNew(needs[input], needed(n, i)...)
		}
	}
	for _, n := range ir.Sorted(root) {
		for i, input := range n.Inputs {
			if input.Op == ir.Project && len(input.Defs) == 0 && slices.Equal(input.Out, input.Inputs[0].Out) {
				n.Inputs[i] = input.Inputs[0]
			}
		}
		settle(plan, n)
	}
	plan.Nodes = ir.Sorted(root)
	for i, n := range plan.Nodes {
		n.Index = i
		for _, input := range n.Inputs {
			n.In = append(n.In, input.Index)
		}
	}
}

func dropUnused(n *ir.Node) {
	unused := func(id ir.ID) bool { return !slices.Contains(n.Out, id) }
	kept := func(ids []ir.ID) (places []int) {
		for i, id := range ids {
			if !unused(id) {
				places = append(places, i)
			}
		}
		return places
	}
	switch places := kept(n.Cols); n.Op {
	case ir.Scan:
		n.Fields, n.Cols = pick(n.Fields, places), pick(n.Cols, places)
	case ir.Union:
		n.Cols = pick(n.Cols, places)
		for i, branch := range n.Branches {
			n.Branches[i] = pick(branch, places)
		}
	case ir.Project:
		n.Defs = slices.DeleteFunc(slices.Clone(n.Defs), func(d ir.Def) bool { return unused(d.ID) })
	case ir.Aggregate, ir.Window:
		rows := n.Calls[0].ID
		n.Calls = slices.DeleteFunc(slices.Clone(n.Calls), func(c ir.Call) bool { return unused(c.ID) && (n.Op == ir.Window || c.ID != rows) })
	default:
	}
	if n.Op == ir.Window && len(n.Calls) == 0 || n.Mark != 0 && unused(n.Mark) {
		*n = ir.Node{Op: ir.Project, Inputs: n.Inputs[:1], Out: n.Out}
	}
}

func pick[T any](items []T, places []int) (picked []T) {
	for _, i := range places {
		picked = append(picked, items[i])
	}
	return picked
}

// needed lists the columns that n takes from its input i.
func needed(n *ir.Node, i int) []ir.ID {
	input := n.Inputs[i]
	switch {
	case n.Op == ir.Union || n.Op == ir.Opaque:
		return n.Branches[i]
	case n.Op == ir.AsOf && i == 2:
		return append(slices.Clone(input.Keys), input.Calls[1].ID)
	}
	exprs := n.Conditions()
	for _, def := range n.Defs {
		exprs = append(exprs, def.Expr)
	}
	if n.Function != nil {
		exprs = append(exprs, n.Function)
	}
	ids := slices.Concat(ir.Columns(exprs...), n.Keys, ir.OrderColumns(n.Order), ir.OrderColumns(n.Ties))
	for _, call := range n.Calls {
		ids = append(ids, call.Reads()...)
	}
	if i < len(passing(n)) {
		defined := n.Defines()
		ids = append(ids, slices.DeleteFunc(slices.Clone(n.Out), func(id ir.ID) bool { return slices.Contains(defined, id) })...)
	}
	return slices.DeleteFunc(ids, func(id ir.ID) bool { return len(n.Inputs) > 1 && !provides(input, id) })
}

// settle breaks a node's ties by all the other columns it is given, and says
// whether it stores or recomputes.
func settle(plan *ir.Plan, n *ir.Node) {
	others := func(input *ir.Node, except []ir.ID) []ir.ID {
		return slices.DeleteFunc(slices.Clone(input.Out), func(id ir.ID) bool { return slices.Contains(except, id) })
	}
	switch n.Op {
	case ir.AsOf:
		n.Ties = withTies(nil, others(n.Inputs[1], append(rightKeys(n.On), n.On[len(n.On)-1].Right)))
	case ir.TopK, ir.Window:
		n.Ties = withTies(n.Ties, others(n.Inputs[0], append(ir.OrderColumns(n.Order), n.Keys...)))
		n.Stored = slices.ContainsFunc(n.Calls, func(c ir.Call) bool { return !repeatable(plan, c) })
		if n.Op == ir.Window && len(n.Keys) == 0 && !bounded(n.Inputs[0]) {
			n.Recomputes = "a window with no PARTITION BY has one partition"
		}
	case ir.Aggregate:
		if n.Global && slices.ContainsFunc(n.Calls, func(c ir.Call) bool { return c.Fold == ir.Reread }) {
			n.Recomputes = "an aggregate that rereads its group has one group, without GROUP BY"
		}
	default:
	}
}

// bounded reports whether a node has few rows, however large its sources are.
func bounded(n *ir.Node) bool {
	if n.Op == ir.Project || n.Op == ir.Filter || n.Op == ir.Window {
		return bounded(n.Inputs[0])
	}
	if n.Op == ir.Join {
		return !slices.ContainsFunc(n.Inputs, func(input *ir.Node) bool { return !bounded(input) })
	}
	return n.Op == ir.Values || n.Op == ir.Clock || (n.Op == ir.TopK || n.Op == ir.Aggregate) && len(n.Keys) == 0
}
