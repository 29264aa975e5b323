package delta

import (
	"strings"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// through turns a term of p on a computed column into terms on the column it comes
// from, which ask for at least the same rows. It can do so for a renaming, and for
// what keeps order: casts, date_trunc and adding a constant.
func (w *workspace) through(e *ir.Expr, p probe, t term) []term {
	if e.Col != 0 {
		return []term{{e.Col, t.op, t.key}}
	}
	operand := e.Operand()
	if operand == nil || operand.Col == 0 {
		return nil
	}
	from, to := w.plan.Type(operand.Col), w.plan.Type(t.col)
	back := func(t term, key sq.SQL) []term {
		return []term{{operand.Col, t.op, sq.F("TRY_CAST(%s AS %s)", key, sq.SQL(from))}}
	}
	switch {
	case e.Tag == ir.Cast && embeds(from, to):
		// Rounding moves a bound no further than to the nearest value that passes.
		return back(t, t.key)
	case e.Tag != ir.Cast && e.Tag != ir.Trunc && from == to && (from.IsInteger() || from == sq.Date):
		return back(t, unshift(e, t.key))
	case !from.IsInstant() || !to.IsInstant():
		return nil
	case t.op != ir.Same:
		return back(t, w.instantBound(e, from, t))
	case w.exists(p.keys, t.key+" IS NULL"):
		return nil // no range has the NULLs
	}
	low, high := term{t.col, ir.GreaterEqual, t.key}, term{t.col, ir.LessEqual, t.key}
	return append(back(low, w.instantBound(e, from, low)), back(high, w.instantBound(e, from, high))...)
}

// embeds reports whether a cast keeps unequal values apart.
func embeds(from, to sq.Type) bool {
	return from == to || from.IsInteger() && (to.IsInteger() || to.IsDecimal()) || from == sq.Date && to == sq.Timestamp ||
		from.IsDecimal() && to.IsDecimal() && from.Scale() == to.Scale()
}

func constantOf(e *ir.Expr) sq.SQL {
	if e.Args[0] == e.Operand() {
		return "(" + e.Args[1].SQL() + ")"
	}
	return "(" + e.Args[0].SQL() + ")"
}

// unshift undoes the addition or subtraction of a constant. NULL stands for an overflow.
func unshift(e *ir.Expr, key sq.SQL) sq.SQL {
	return sq.F("TRY(%s %s %s)", key, map[ir.Tag]sq.SQL{ir.Plus: "-", ir.Minus: "+"}[e.Tag], constantOf(e))
}

// instantBound bounds the operand of a function from instants to instants. NULL is no bound.
func (w *workspace) instantBound(e *ir.Expr, from sq.Type, t term) sq.SQL {
	// Months differ in length, and outside UTC so do days.
	margin := sq.SQL("to_days(0)")
	if from == sq.TimestampTZ && w.plan.TimeZone != "UTC" {
		margin = "to_hours(25)"
	}
	key := t.key
	switch to, upper := w.plan.Type(t.col), t.op == ir.LessEqual; {
	case e.Tag == ir.Cast && to == sq.TimestampTZ:
		return localBound(t)
	case e.Tag == ir.Cast && to == sq.Date && upper:
		margin += " + to_days(1)"
	case e.Tag == ir.Trunc && upper:
		// TRY_CAST gives NULL for an abbreviation that only date_trunc knows.
		margin += sq.F(" + TRY_CAST('1 ' || %s AS INTERVAL)", constantOf(e))
	case e.Tag == ir.Plus || e.Tag == ir.Minus:
		if !strings.HasSuffix(string(constantOf(e)), " AS INTERVAL))") {
			return "NULL"
		}
		key = unshift(e, key)
		margin += sq.F(" + to_days(CASE WHEN date_part('year', %s) = 0 AND date_part('month', %s) = 0 THEN 0 ELSE 5 END)", constantOf(e), constantOf(e))
	}
	return sq.F("TRY(%s %s (%s))", key, map[ir.Tag]sq.SQL{ir.GreaterEqual: "-", ir.LessEqual: "+"}[t.op], margin)
}

// localBound is an instant as a local time. Near a change of the zone's offset,
// local times and instants are not in the same order, so it takes the looser of
// the offsets a day before and a day after.
func localBound(t term) sq.SQL {
	const day = "to_seconds(26 * 3600)"
	return sq.F("TRY(%s(CAST(%s - "+day+" AS TIMESTAMP) + "+day+", CAST(%s + "+day+" AS TIMESTAMP) - "+day+"))",
		map[ir.Tag]sq.SQL{ir.GreaterEqual: "least", ir.LessEqual: "greatest"}[t.op], t.key, t.key)
}
