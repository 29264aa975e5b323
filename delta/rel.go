package delta

import (
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// rel is a Z-set in the kernel: a table, or a query in parentheses, with the
// columns cols and the weight w, in any order.
// It is evaluated each time it is used, until it is kept.
type rel struct {
	query sq.SQL
	cols  []ir.ID
	// size is the number of rows of a kept relation, and otherwise unknown.
	size int64
	// unit is set if every weight is 1.
	unit bool
	// distinct is set if it is consolidated.
	distinct bool
}

const (
	unknown   = -1
	weightOne = "CAST(1 AS BIGINT) AS w"
)

// isEmpty is certain only of a kept relation.
func (z rel) isEmpty() bool { return z.size == 0 }

func (w *workspace) empty(cols []ir.ID) rel {
	return rel{query: sq.Select{List: append(w.plan.Nulls(cols), weightOne), Limit: "0"}.SQL(), cols: cols, unit: true}
}

// selectRel makes a relation of a SELECT whose list is still to be written.
func selectRel(s sq.Select, cols []ir.ID, weight sq.SQL) rel {
	s.List = append(ir.Names(cols), weight)
	return rel{query: s.SQL(), cols: cols, size: unknown, unit: weight == weightOne}
}

// selected is z as a query, even if it is a table.
func (z rel) selected() sq.SQL {
	if z.query[0] == '(' {
		return z.query
	}
	return "(FROM " + z.query + ")"
}

// weight is the item of a select list that passes z's weight on.
func (z rel) weight() sq.SQL {
	if z.unit {
		return weightOne
	}
	return "w"
}

// only has the given columns of z's rows that pass the conditions.
func (w *workspace) only(z rel, cols []ir.ID, conditions ...sq.SQL) rel {
	switch {
	case z.isEmpty():
		return w.empty(cols)
	case len(conditions) == 0 && len(z.cols) == len(cols):
		z.cols = cols // the same, perhaps in another order
		return z
	}
	out := selectRel(sq.Select{From: z.query, Where: conditions}, cols, z.weight())
	if len(conditions) == 0 {
		out.size = z.size
	}
	return out
}

// plus adds Z-sets, in the columns of the first.
func (w *workspace) plus(terms ...rel) rel {
	sum := w.empty(terms[0].cols)
	var queries []sq.SQL
	for _, term := range terms {
		if !term.isEmpty() {
			term = w.only(term, sum.cols)
			term.unit = term.unit && sum.unit
			sum, queries = term, append(queries, term.selected())
		}
	}
	if len(queries) > 1 {
		sum.query, sum.size, sum.distinct = sq.UnionAllByName(queries...), unknown, false
	}
	return sum
}

func (w *workspace) minus(a, b rel) rel {
	if b.isEmpty() {
		return a
	}
	return w.plus(a, selectRel(sq.Select{From: b.query}, b.cols, "-w AS w"))
}

// keep evaluates z, once.
func (w *workspace) keep(z rel) rel {
	if z.size != unknown {
		return z
	}
	table, size := w.store(z.selected())
	if size == 0 {
		return w.empty(z.cols)
	}
	z.query, z.size = table, size
	return z
}

// consolidate keeps each row once, with the sum of its weights, unless that is 0.
func (w *workspace) consolidate(z rel) rel {
	return w.keep(w.sumWeights(z))
}

// cancel is consolidate, except that it leaves copies apart where nothing can cancel.
func (w *workspace) cancel(z rel) rel {
	if z.unit {
		return w.keep(z)
	}
	return w.consolidate(z)
}

// contents is consolidate for the rows of a table, which have no negative weight.
func (w *workspace) contents(z rel) rel {
	if z.unit {
		return w.keep(z)
	}
	return w.keep(w.positive(w.sumWeights(z)))
}

// positive is z, which must have no negative weight.
func (w *workspace) positive(z rel) rel {
	if z.isEmpty() {
		return z
	}
	return selectRel(sq.Select{From: z.query}, z.cols, "CASE WHEN w < 0 THEN "+impossible+" ELSE w END AS w")
}

// sumWeights is consolidate, not yet kept.
func (w *workspace) sumWeights(z rel) rel {
	if z.isEmpty() || z.distinct {
		return z
	}
	grouped := sq.Select{From: z.query, GroupBy: w.identity("", z.cols), Having: "sum(w) <> 0"}
	z = selectRel(grouped, z.cols, "CAST(sum(w) AS BIGINT) AS w")
	z.distinct = true
	return z
}

// identity lists values that are all equal only for rows that are exactly equal.
// SQL takes 0.0 for -0.0, and one month for 30 days.
func (w *workspace) identity(qualifier sq.SQL, cols []ir.ID) (values []sq.SQL) {
	for _, id := range cols {
		name, t := qualifier+id.SQL(), w.plan.Type(id)
		if values = append(values, name); t.IsFloat() {
			values = append(values, sq.F("(%s = 0 AND signbit(%s))", name, name))
		} else if t.Contains(func(t sq.Type) bool { return t.IsFloat() || t == sq.Interval }) {
			values = append(values, sq.Cast(name, sq.Varchar))
		}
	}
	return values
}

// tieBreakers sorts by ties, and then by what SQL's comparison overlooks in cols.
func (w *workspace) tieBreakers(ties []ir.Order, cols []ir.ID) []sq.SQL {
	keys := sq.Each(ties, ir.Order.SQL)
	for _, id := range cols {
		keys = append(keys, w.identity("", []ir.ID{id})[1:]...)
	}
	return keys
}

// copies repeats each row as often as its weight says, and drops negative ones.
func (w *workspace) copies(z rel) rel {
	if z.unit {
		return z
	}
	return selectRel(sq.Select{From: repeated(z, "w")}, z.cols, weightOne)
}

func repeated(z rel, times sq.SQL) sq.SQL {
	return sq.Select{List: append(ir.Names(z.cols), "w", sq.F("unnest(range(%s))", times)), From: z.query}.SQL()
}
