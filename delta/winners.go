package delta

import (
	"slices"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// tableWinners is a top-k whose every row and column is in the table, as in a
// query for the latest row per key. The table can then be its arrangement.
type tableWinners struct {
	node *ir.Node
	// from has, for each column of the result, the node's column that it is, or 0.
	from []ir.ID
}

// findTableWinners returns nil if the plan has no such top-k.
func findTableWinners(plan *ir.Plan) *tableWinners {
	if plan.Whole != "" || plan.Frozen != nil {
		return nil
	}
	n, from := plan.Root(), slices.Clone(plan.Output)
	for ; n.Op == ir.Project; n = n.Inputs[0] {
		for i, id := range from {
			if at := slices.IndexFunc(n.Defs, func(d ir.Def) bool { return d.ID == id }); at >= 0 {
				from[i] = n.Defs[at].Expr.Col
			}
		}
	}
	if n.Op != ir.TopK || len(n.Keys) == 0 || slices.ContainsFunc(n.Inputs[0].Out, func(id ir.ID) bool { return !slices.Contains(from, id) }) {
		return nil
	}
	return &tableWinners{n, from}
}

// sortedBy reports whether a table in this order can find the rows of a key cheaply.
func (x *tableWinners) sortedBy(t target) bool {
	return len(t.sortBy) > 0 && slices.Contains(x.node.Keys, x.from[slices.Index(t.plan.Output, t.sortBy[0])])
}

// inTable reports whether the table serves as an arrangement.
func (c *circuit) inTable(a arrangement) bool {
	return c.notes.WinnersInTable && a.name == arrangementName(findTableWinners(c.plan).node)
}

// storedWinners has at least the old winners that p asks for. The table's rows
// and their places are kept, as every row that the refresh deletes is among them.
func (c *circuit) storedWinners(a arrangement, p probe) rel {
	from := findTableWinners(c.plan).from
	output := func(id ir.ID) ir.ID { return c.plan.Output[slices.Index(from, id)] }
	p.terms = slices.Clone(p.terms)
	for i, t := range p.terms {
		p.terms[i].col = output(t.col)
	}
	var size int64
	if c.located, size = newTarget(c.workspace, c.job).locate(p, c.plan.Output); size == 0 {
		return c.empty(a.cols)
	}
	list := sq.Each(a.cols, func(id ir.ID) sq.SQL { return sq.As("t."+output(id).SQL(), id.SQL()) })
	return c.rowsOf(sq.Select{List: list, From: sq.As(c.located, "t")}.SQL(), a.cols, size)
}
