package planner

import (
	"slices"

	"github.com/refresher/refresher/internal/ir"
)

// provides reports whether a node can pass a column on.
func provides(n *ir.Node, id ir.ID) bool {
	if slices.Contains(n.Defines(), id) {
		return true
	}
	if n.Op == ir.Aggregate {
		return slices.Contains(n.Keys, id)
	}
	return slices.ContainsFunc(passing(n), func(input *ir.Node) bool { return provides(input, id) })
}

// passing lists the inputs whose columns go through a node.
func passing(n *ir.Node) []*ir.Node {
	switch n.Op {
	case ir.Scan, ir.Values, ir.Clock, ir.Union, ir.Opaque, ir.Aggregate:
		return nil
	case ir.Join:
		return n.Inputs
	case ir.Left, ir.AsOf:
		return n.Inputs[:2]
	default:
		return n.Inputs[:1]
	}
}

func providesAll(n *ir.Node, ids []ir.ID) bool {
	return !slices.ContainsFunc(ids, func(id ir.ID) bool { return !provides(n, id) })
}

// unique reports whether no two rows of a node agree in the given columns.
func unique(n *ir.Node, ids []ir.ID) bool {
	covered := !slices.ContainsFunc(n.Keys, func(key ir.ID) bool { return !slices.Contains(ids, key) })
	switch n.Op {
	case ir.Clock:
		return true
	case ir.Aggregate:
		return covered
	case ir.TopK:
		return covered && n.Limit == 1 && n.Rank == rowNumber || unique(n.Inputs[0], ids)
	case ir.Project:
		for _, def := range n.Defs {
			if def.Expr.Col != 0 && slices.Contains(ids, def.ID) {
				ids = append(slices.Clip(ids), def.Expr.Col)
			}
		}
		return unique(n.Inputs[0], ids)
	case ir.Left:
		return unique(n.Inputs[0], ids) && unique(n.Inputs[1], rightKeys(n.On))
	case ir.Filter, ir.Semi, ir.Anti, ir.Exists, ir.AsOf, ir.Threshold, ir.Window:
		return unique(n.Inputs[0], ids)
	default:
		return false
	}
}

// rightKeys lists the right input's columns in a join's equalities.
func rightKeys(on []ir.Cond) (keys []ir.ID) {
	for _, cond := range on {
		if cond.Op.IsEquality() {
			keys = addNew(keys, cond.Right)
		}
	}
	return keys
}

func addNew(ids []ir.ID, more ...ir.ID) []ir.ID {
	for _, id := range more {
		if !slices.Contains(ids, id) {
			ids = append(slices.Clip(ids), id)
		}
	}
	return ids
}

// tableKey chooses the columns by which the table is sorted, and its retracted
// rows are found: a unique key if there is one, else its leading columns, since
// an id or a date is usually written first.
func tableKey(plan *ir.Plan) (key []string) {
	const most = 2
	var candidates []int
	for i, field := range plan.Result {
		if ir.Prunable(field.Type) {
			candidates = append(candidates, i)
		}
	}
	isUnique := func(columns []int) bool {
		var ids []ir.ID
		for _, i := range columns {
			ids = append(ids, plan.Output[i])
		}
		return unique(plan.Root(), ids)
	}
	if plan.Whole != "" || !isUnique(candidates) {
		candidates = candidates[:min(most, len(candidates))]
	} else {
		for i := len(candidates) - 1; i >= 0; i-- {
			if fewer := slices.Delete(slices.Clone(candidates), i, i+1); isUnique(fewer) {
				candidates = fewer
			}
		}
	}
	for _, i := range candidates {
		key = append(key, plan.Result[i].Name)
	}
	return key
}
