package delta

import (
	"slices"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// probe asks for the rows that meet all terms for some row of a table of keys.
// Leaving a term out asks for more, so an operator pushes down the terms it can.
// With no terms, it asks for everything.
type probe struct {
	keys  sq.SQL
	size  int64
	terms []term
	// none is set if there are no keys, so that nothing is asked for.
	none bool
}

// term compares a column with an expression over the keys. Its operator is Same,
// or else GreaterEqual or LessEqual, for which a NULL key is no bound.
type term struct {
	col ir.ID
	op  ir.Tag
	key sq.SQL
}

var everything = probe{}

func (p probe) isAll() bool { return len(p.terms) == 0 && !p.none }

// on keeps the terms whose columns pass.
func (p probe) on(cols []ir.ID) probe {
	p.terms = slices.DeleteFunc(slices.Clone(p.terms), func(t term) bool { return !slices.Contains(cols, t.col) })
	return p
}

func (p probe) equalities() probe {
	p.terms = slices.DeleteFunc(slices.Clone(p.terms), func(t term) bool { return t.op != ir.Same })
	return p
}

func (p probe) columns() (cols []ir.ID) {
	for _, t := range p.terms {
		if !slices.Contains(cols, t.col) {
			cols = append(cols, t.col)
		}
	}
	return cols
}

func (p probe) condition() sq.SQL {
	return sq.And(sq.Each(p.terms, func(t term) sq.SQL {
		if t.op == ir.Same {
			return sq.Same(t.col.SQL(), t.key)
		}
		return sq.F("%s IS NOT NULL AND (%s IS NULL OR %s %s %s)", t.col.SQL(), t.key, t.col.SQL(), sq.SQL(t.op), t.key)
	})...)
}

// bound is the inclusive operator that an inequality implies, or "".
func bound(op ir.Tag) ir.Tag {
	return map[ir.Tag]ir.Tag{
		ir.Greater: ir.GreaterEqual, ir.GreaterEqual: ir.GreaterEqual, ir.Less: ir.LessEqual, ir.LessEqual: ir.LessEqual,
	}[op]
}

// keyTable builds a probe, term by term.
type keyTable struct {
	query sq.Select
	terms []term
}

func (k *keyTable) add(col ir.ID, op ir.Tag, value sq.SQL) {
	name := "k" + sq.Int(len(k.terms))
	k.query.List, k.terms = append(k.query.List, sq.As(value, name)), append(k.terms, term{col, op, name})
}

// match adds a term for a condition whose Right is a column of the key table's
// input. An inequality gets one bound per key, the loosest.
func (k *keyTable) match(c ir.Cond) {
	value := c.Right.SQL()
	if c.Op != ir.Same && c.Op != ir.Distinct {
		k.query.Where = append(k.query.Where, value+" IS NOT NULL")
	}
	if c.Op.IsEquality() {
		k.add(c.Left, ir.Same, value)
		k.query.GroupBy = append(k.query.GroupBy, value)
	} else if op := bound(c.Op); op != "" {
		k.add(c.Left, op, sq.F("%s(%s)", loosest(op), value))
	}
}

func loosest(op ir.Tag) sq.SQL {
	return map[ir.Tag]sq.SQL{ir.GreaterEqual: "min", ir.LessEqual: "max"}[op]
}

func (w *workspace) finish(k keyTable) probe {
	k.query.Having = "count(*) > 0"
	keys, size := w.store(k.query.SQL())
	return probe{keys: keys, size: size, terms: k.terms, none: size == 0}
}

// matching asks for the rows that could meet the conditions with some row of z.
// Each condition's Right is a column of z.
func (w *workspace) matching(z rel, conds []ir.Cond) probe {
	k := keyTable{query: sq.Select{From: z.query}}
	for _, c := range conds {
		k.match(c)
	}
	if z.isEmpty() || len(k.terms) == 0 {
		return probe{none: w.keep(z).isEmpty()}
	}
	return w.finish(k)
}

// sameKeys asks for the rows that share their keys with some row of z.
func (w *workspace) sameKeys(z rel, keys []ir.ID) probe {
	conds := make([]ir.Cond, len(keys))
	for i, key := range keys {
		conds[i] = ir.Cond{Left: key, Op: ir.Same, Right: key}
	}
	return w.matching(z, conds)
}

func mirrored(conds []ir.Cond) (out []ir.Cond) {
	for _, c := range conds {
		out = append(out, c.Mirror())
	}
	return out
}

// inside has exactly the rows of z that p asks for, and outside the others.
func (w *workspace) inside(z rel, p probe) rel  { return w.split(z, p, "SEMI", p.isAll(), p.none) }
func (w *workspace) outside(z rel, p probe) rel { return w.split(z, p, "ANTI", p.none, p.isAll()) }

func (w *workspace) split(z rel, p probe, join sq.SQL, all, none bool) rel {
	switch {
	case all || z.isEmpty():
		return z
	case none:
		return w.empty(z.cols)
	}
	return selectRel(sq.Select{From: sq.F("%s AS z %s JOIN %s AS k ON %s", z.query, join, p.keys, p.condition())}, z.cols, z.weight())
}

// covers reports whether what p found has all the rows that other asks for.
func (w *workspace) covers(p, other probe) bool {
	if len(p.equalities().terms) < len(p.terms) {
		return false
	}
	var had, wanted []sq.SQL
	for _, t := range p.terms {
		at := slices.IndexFunc(other.terms, func(o term) bool { return o.col == t.col && o.op == ir.Same })
		if at < 0 {
			return false
		}
		had, wanted = append(had, t.key), append(wanted, other.terms[at].key)
	}
	missing := sq.F("(%s EXCEPT %s)", sq.Select{List: wanted, From: other.keys}.SQL(), sq.Select{List: had, From: p.keys}.SQL())
	return len(had) == 0 || !w.exists(missing)
}
