package delta

import (
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// topK is LIMIT, DISTINCT ON, and a rank that a filter bounds, such as the latest
// row per key. It keeps the winners W of each partition:
//
//	W' = top(W + inserted rows)    if no winner was deleted
//	W' = top(I')                   otherwise
//
// With the latest of {1, 2, 3} kept, inserting 4 or deleting 2 reads only the 3.
// Deleting the 3 looks up the partition.
type topK struct{ at }

func (t topK) layout() arrangement { return t.arranged(t.input().Out) }

func (t topK) build(p probe) rel { return t.winners(t.current(t.input(), p.on(t.n.Keys))) }

func (t topK) update() rel {
	changed := t.incoming()
	if changed.unit && t.n.Limit == 1 && t.n.Rank == "row_number" && len(t.n.Order) > 0 && t.job.Replace == nil && t.inTable(t.layout()) {
		if won, ok := t.overtake(changed); ok {
			return won
		}
	}
	before := t.before(t.layout(), t.sameKeys(changed, t.n.Keys))
	stale := probe{none: true}
	if !before.isEmpty() && !changed.unit {
		on := sq.And(sq.Each(before.cols, func(id ir.ID) sq.SQL { return sq.Same("b."+id.SQL(), "d."+id.SQL()) })...)
		deleted := t.only(changed, changed.cols, "w < 0")
		stale = t.sameKeys(selectRel(sq.Select{From: sq.F("%s AS b SEMI JOIN %s AS d ON %s", before.query, deleted.query, on)}, before.cols, "w"), t.n.Keys)
	}
	candidates := t.outside(t.plus(before, t.only(changed, changed.cols, "w > 0")), stale)
	return t.minus(t.winners(t.plus(candidates, t.current(t.input(), stale))), before)
}

func (t topK) winners(z rel) rel {
	if z.isEmpty() {
		return z
	}
	order := sq.Each(t.n.Order, ir.Order.SQL)
	query := sq.Select{From: t.copies(z).query}
	if t.n.Rank == "row_number" {
		order = append(order, t.tieBreakers(t.n.Ties, z.cols)...)
		if len(t.n.Keys) == 0 {
			query.OrderBy, query.Limit = order, sq.Int(t.n.Limit)
			return selectRel(query, z.cols, weightOne)
		}
	}
	over := partitionBy(t.n.Keys)
	if len(order) > 0 {
		over += " ORDER BY " + sq.List(order...)
	}
	query.Qualify = sq.F("%s() OVER (%s) <= %s", sq.Ident(t.n.Rank), over, sq.Int(t.n.Limit))
	return selectRel(query, z.cols, weightOne)
}
