package delta

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
)

// places is a table of the files and positions of rows to delete.
type places struct {
	table sq.SQL
	size  int64
}

var (
	fileColumn     = kernel.Column{Name: sq.Ident(zset.File), Type: sq.Varchar}
	positionColumn = kernel.Column{Name: sq.Ident(zset.Position), Type: sq.BigInt}
)

func placeColumns() []sq.SQL { return []sq.SQL{fileColumn.Name, positionColumn.Name} }

// locate loads the stored rows that p asks for, with their places. The table is
// "" if there are none.
func (t target) locate(p probe, cols []ir.ID) (table sq.SQL, size int64) {
	if p.none || t.stored == nil {
		return "", 0
	}
	where := t.filter(p, t.plan.Output, t.names, inTable)
	var names []string
	for _, id := range cols {
		names = append(names, t.names[slices.Index(t.plan.Output, id)])
	}
	table, size = t.load(func() (array.RecordReader, error) {
		return t.stored.Rows(t.ctx, append(names, zset.File, zset.Position), where)
	}, append(t.columns(cols), fileColumn, positionColumn), nil)
	if size == 0 {
		return "", 0
	}
	return table, size
}

// placesByKey finds the rows of the keys that lose all their rows, which takes no
// other column of a wide table. It returns the other deleted rows too.
func (t target) placesByKey(deleted rel, wanted probe) (found places, rest rel) {
	located, _ := t.locate(wanted, t.sortBy)
	if located == "" {
		return found, deleted
	}
	keys := slices.Clip(ir.Names(t.sortBy))
	balance := sq.UnionAllByName(sq.Select{List: append(keys, "w"), From: deleted.query}.SQL(), sq.Select{List: append(keys, weightOne), From: located}.SQL())
	var emptied keyTable
	for _, id := range t.sortBy {
		emptied.match(ir.Cond{Left: id, Op: ir.Same, Right: id})
	}
	emptied.query.From = sq.Select{List: keys, From: balance, GroupBy: keys, Having: "sum(w) = 0"}.SQL()
	p := t.finish(emptied)
	found.table, found.size = t.store(sq.Select{List: placeColumns(), From: sq.F("%s AS s SEMI JOIN %s AS k ON %s", located, p.keys, p.condition())}.SQL())
	return found, t.outside(deleted, p)
}

// placesByValue picks, for each deleted row, as many of its located copies as its weight says.
func (t target) placesByValue(deleted rel, located sq.SQL) (found places) {
	if located == "" || deleted.isEmpty() {
		return found
	}
	numbered := sq.Select{List: []sq.SQL{"*", "row_number() OVER () AS id"}, From: deleted.query}
	var on []sq.SQL
	theirs := t.identity("s.", deleted.cols)
	for i, ours := range t.identity("d.", deleted.cols) {
		on = append(on, sq.Same(ours, theirs[i]))
	}
	found.table, found.size = t.store(sq.Select{
		List:    placeColumns(),
		From:    sq.F("%s AS s JOIN %s AS d ON %s", located, numbered.SQL(), sq.And(on...)),
		Qualify: sq.F("row_number() OVER (PARTITION BY d.id ORDER BY %s) <= -d.w", sq.List(placeColumns()...)),
	}.SQL())
	return found
}
