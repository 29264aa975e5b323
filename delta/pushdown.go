package delta

import (
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// through turns a term on a computed column into terms on the column it comes
// from, which ask for at least the same rows. It can do so for a renaming, and
// for the casts that keep order, which the binder puts under most comparisons.
func (w *workspace) through(e *ir.Expr, t term) []term {
	if e.Col != 0 {
		return []term{{e.Col, t.op, t.key}}
	}
	if e.Tag != ir.Cast {
		return nil
	}
	from, to := w.typeOf(e.Args[0]), w.plan.Type(t.col)
	back := func(key sq.SQL) sq.SQL { return sq.F("TRY_CAST(%s AS %s)", key, sq.SQL(from)) }
	switch {
	case from == to, from.IsInteger() && (to.IsInteger() || to.IsDecimal()), from == sq.Date && to == sq.Timestamp,
		from.IsDecimal() && to.IsDecimal() && from.Scale() == to.Scale():
		// Rounding moves a bound no further than to the nearest value that passes.
		return w.through(e.Args[0], term{t.col, t.op, back(t.key)})
	case t.op == ir.Same:
		return nil
	case to == sq.TimestampTZ && (from == sq.Timestamp || from == sq.Date):
		return w.through(e.Args[0], term{t.col, t.op, back(localBound(t))})
	case to == sq.Date && (from == sq.Timestamp || from == sq.TimestampTZ):
		// A day's ends, with room for a clock that is set back across midnight.
		margin := map[ir.Tag]sq.SQL{ir.GreaterEqual: "- INTERVAL 2 HOUR", ir.LessEqual: "+ INTERVAL 26 HOUR"}[t.op]
		return w.through(e.Args[0], term{t.col, t.op, back(sq.F("TRY(%s %s)", t.key, margin))})
	}
	return nil
}

// typeOf is the type of a column, and "" for other expressions.
func (w *workspace) typeOf(e *ir.Expr) sq.Type {
	if e.Col == 0 {
		return ""
	}
	return w.plan.Type(e.Col)
}

// localBound is an instant as a local time. Near a change of the zone's offset,
// local times and instants are not in the same order, so it takes the looser of
// the offsets a day before and a day after.
func localBound(t term) sq.SQL {
	const day = "to_seconds(26 * 3600)"
	return sq.F("TRY(%s(CAST(%s - "+day+" AS TIMESTAMP) + "+day+", CAST(%s + "+day+" AS TIMESTAMP) - "+day+"))",
		map[ir.Tag]sq.SQL{ir.GreaterEqual: "least", ir.LessEqual: "greatest"}[t.op], t.key, t.key)
}
