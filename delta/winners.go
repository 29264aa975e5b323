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
	if len(plan.Nodes) == 0 || plan.Whole != "" || plan.Frozen != nil {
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
	return c.notes.WinnersInTable && a.name == arrangementName(c.served.node)
}

// output is the column of the result that holds one of the node's.
func (x *tableWinners) output(plan *ir.Plan, id ir.ID) ir.ID {
	return plan.Output[slices.Index(x.from, id)]
}

// locateWinners loads some columns of the table's rows that p asks for, and their
// places. It returns them under the result's names, and a list that gives them the node's.
func (c *circuit) locateWinners(p probe, cols []ir.ID) (table sq.SQL, size int64, list []sq.SQL) {
	x := c.served
	p.terms = slices.Clone(p.terms)
	for i, t := range p.terms {
		p.terms[i].col = x.output(c.plan, t.col)
	}
	var outputs []ir.ID
	for _, id := range cols {
		outputs, list = append(outputs, x.output(c.plan, id)), append(list, sq.As("t."+x.output(c.plan, id).SQL(), id.SQL()))
	}
	if len(cols) == len(x.node.Inputs[0].Out) {
		outputs = c.plan.Output // with what it repeats or computes, by which deleted rows are matched
	}
	table, size = newTarget(c.workspace, c.job).locate(p, outputs)
	return table, size, list
}

// storedWinners has at least the old winners that p asks for. The table's rows
// and their places are kept, as every row that the refresh deletes is among them.
func (c *circuit) storedWinners(a arrangement, p probe) rel {
	table, size, list := c.locateWinners(p, a.cols)
	c.located = table
	return c.rowsOf(sq.Select{List: list, From: sq.As(table, "t")}.SQL(), a.cols, size)
}

// beaten is stored rows to delete, of which only the places were read.
type beaten struct {
	places
	// rows reads them after all.
	rows func() rel
}

// overtake is update for appends to a table of one winner per key. The order alone
// says which new rows win, so it reads no other column of the table. It returns those
// rows and notes the ones that they beat. It gives up if a new row ties with an old one.
func (t topK) overtake(appended rel) (won rel, ok bool) {
	best := t.keep(t.winners(appended))
	keys := t.sameKeys(best, t.n.Keys)
	compared := slices.Compact(slices.Sorted(slices.Values(append(ir.OrderColumns(t.n.Order), t.n.Keys...))))
	located, size, list := t.locateWinners(keys, compared)
	if size == 0 {
		return best, true
	}
	old := sq.Select{List: append(list, placeColumns()...), From: sq.As(located, "t")}
	over := sq.F("OVER (%s ORDER BY %s)", partitionBy(t.n.Keys), sq.List(sq.Each(t.n.Order, ir.Order.SQL)...))
	ranked, _ := t.store(sq.Select{
		List: []sq.SQL{"*", "rank() " + over + " AS place", "count(*) " + over + " AS so_far"},
		From: sq.UnionAllByName(best.selected(), old.SQL()),
	}.SQL())
	if t.exists(ranked, "place <> so_far") {
		return rel{}, false
	}
	lost := &beaten{}
	lost.table, lost.size = t.store(sq.Select{List: placeColumns(), From: ranked, Where: []sq.SQL{"place > 1", "w IS NULL"}}.SQL())
	lost.rows = func() rel {
		whole, _, _ := t.locateWinners(keys, best.cols)
		return t.keep(selectRel(sq.Select{From: sq.F("%s AS s SEMI JOIN %s AS p USING (%s)", whole, lost.table, sq.List(placeColumns()...))}, t.plan.Output, weightOne))
	}
	if lost.size > 0 {
		t.beaten = lost
	}
	return selectRel(sq.Select{From: ranked, Where: []sq.SQL{"place = 1", "w IS NOT NULL"}}, best.cols, weightOne), true
}
