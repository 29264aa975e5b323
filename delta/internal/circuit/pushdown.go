package circuit

import (
	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Through turns a term of p on a computed column into terms on the column it comes
// from, which ask for at least the same rows. It can do so for a renaming, and for
// what keeps order: casts, date_trunc and adding a constant. A key that is the text
// of an id is read back as one.
func (c *Circuit) Through(e *ir.Expr, p rel.Probe, t rel.Term) []rel.Term {
	if e.Col != 0 {
		return []rel.Term{{Col: e.Col, Op: t.Op, Key: t.Key}}
	}
	operand := e.Operand()
	if operand == nil || operand.Col == 0 {
		return nil
	}
	from, to := c.Plan.Type(operand.Col), c.Plan.Type(t.Col)
	back := func(t rel.Term, key sq.SQL) []rel.Term {
		return []rel.Term{{Col: operand.Col, Op: t.Op, Key: sq.F("TRY_CAST(%s AS %s)", key, sq.SQL(from))}}
	}
	switch {
	case e.Tag == ir.Cast && embeds(from, to):
		// Rounding moves a bound no further than to the nearest value that passes.
		return back(t, t.Key)
	case spellsOut(e, from, to) && t.Op == ir.Same:
		return back(t, t.Key)
	case shiftsWhole(e, from, to):
		return back(t, unshift(e, t.Key))
	case !from.IsInstant() || !to.IsInstant():
		return nil
	case t.Op != ir.Same:
		return back(t, c.instantBound(e, from, t))
	case c.Exists(p.Keys, t.Key+" IS NULL"):
		return nil // no range has the NULLs
	}
	low, high := t, t
	low.Op, high.Op = ir.GreaterEqual, ir.LessEqual
	return append(back(low, c.instantBound(e, from, low)), back(high, c.instantBound(e, from, high))...)
}

// HopThrough adds to a hop the column that Through turns a key of a computed column into, if any.
func (c *Circuit) HopThrough(hop Hop, e *ir.Expr, key ir.ID) Hop {
	if operand, exact := c.operandOf(e, key); operand != 0 {
		hop.Keys, hop.lossy = ir.AddNew(hop.Keys, operand), hop.lossy || !exact
		hop.fromText = hop.fromText || spellsOut(e, c.Plan.Type(operand), c.Plan.Type(key))
	}
	return hop
}

// operandOf is the column that Through turns a key of a computed column into, or 0.
// It is exact unless the key becomes a range.
func (c *Circuit) operandOf(e *ir.Expr, key ir.ID) (operand ir.ID, exact bool) {
	if e.Operand() == nil || e.Operand().Col == 0 {
		return e.Col, true
	}
	from, to := c.Plan.Type(e.Operand().Col), c.Plan.Type(key)
	exact = e.Tag == ir.Cast && embeds(from, to) || spellsOut(e, from, to) || shiftsWhole(e, from, to)
	if exact || from.IsInstant() && to.IsInstant() {
		return e.Operand().Col, exact
	}
	return 0, false
}

// spellsOut reports a cast to text that reads back as the same value.
func spellsOut(e *ir.Expr, from, to sq.Type) bool {
	return e.Tag == ir.Cast && to == sq.Varchar && (from.IsInteger() || from == sq.UUID)
}

// shiftsWhole reports that a constant is added to an integer or a date, or subtracted.
func shiftsWhole(e *ir.Expr, from, to sq.Type) bool {
	return e.Tag != ir.Cast && e.Tag != ir.Trunc && from == to && (from.IsInteger() || from == sq.Date)
}

// embeds reports whether a cast keeps unequal values apart.
func embeds(from, to sq.Type) bool {
	return from == to || from.IsInteger() && (to.IsInteger() || to.IsDecimal()) ||
		from == sq.Date && to == sq.Timestamp ||
		from.IsDecimal() && to.IsDecimal() && from.Scale() == to.Scale()
}

// constant is the argument of a shift or a truncation that is not its operand.
func constant(e *ir.Expr) *ir.Expr {
	if e.Args[0] == e.Operand() {
		return e.Args[1]
	}
	return e.Args[0]
}

func constantOf(e *ir.Expr) sq.SQL { return "(" + constant(e).SQL() + ")" }

// unshift undoes the addition or subtraction of a constant. NULL stands for an overflow.
func unshift(e *ir.Expr, key sq.SQL) sq.SQL {
	return sq.F("TRY(%s %s %s)", key, map[ir.Tag]sq.SQL{ir.Plus: "-", ir.Minus: "+"}[e.Tag], constantOf(e))
}

// tick is the step from one timestamp to the next.
const tick = "to_microseconds(1)"

// below turns an exclusive upper bound into an inclusive one, so that the partition which starts there is not read.
// It is NULL, which is no bound, if the type has no lower value.
func below(bound sq.SQL, of sq.Type) sq.SQL {
	switch {
	case of.IsInteger() || of == sq.Date:
		return sq.F("TRY(%s)", sq.Cast(bound+" - 1", of))
	case of.IsInstant():
		return sq.F("TRY(%s - "+tick+")", bound)
	}
	return bound
}

// instantBound bounds the operand of a function from instants to instants. NULL is no bound.
func (c *Circuit) instantBound(e *ir.Expr, from sq.Type, t rel.Term) sq.SQL {
	// Months differ in length, and outside UTC so do days.
	margin := sq.SQL("to_days(0)")
	if from == sq.TimestampTZ && c.Plan.TimeZone != "UTC" {
		margin = "to_hours(25)"
	}
	// A period ends a tick before the next. That is a step of its own, since a zone adds an interval's months last.
	var back sq.SQL
	key := t.Key
	switch to, upper := c.Plan.Type(t.Col), t.Op == ir.LessEqual; {
	case e.Tag == ir.Cast && to == sq.TimestampTZ:
		return localBound(t)
	case e.Tag == ir.Cast && to == sq.Date && upper:
		margin, back = margin+" + to_days(1)", " - "+tick
	case e.Tag == ir.Trunc && upper:
		key, back = sq.F("date_trunc(%s, %s)", constantOf(e), key), " - "+tick
		// TRY_CAST gives NULL for an abbreviation that only date_trunc knows.
		margin += sq.F(" + TRY_CAST('1 ' || %s AS INTERVAL)", constantOf(e))
	case e.Tag == ir.Plus || e.Tag == ir.Minus:
		if !constant(e).Interval {
			return "NULL"
		}
		key = unshift(e, key)
		noMonths := sq.F("date_part('year', %s) = 0 AND date_part('month', %s) = 0", constantOf(e), constantOf(e))
		margin += sq.F(" + to_days(CASE WHEN %s THEN 0 ELSE 5 END)", noMonths)
	}
	sign := map[ir.Tag]sq.SQL{ir.GreaterEqual: "-", ir.LessEqual: "+"}[t.Op]
	return sq.F("TRY(%s %s (%s)%s)", key, sign, margin, back)
}

// localBound is an instant as a local time. Near a change of the zone's offset,
// local times and instants are not in the same order, so it takes the looser of
// the offsets a day before and a day after.
func localBound(t rel.Term) sq.SQL {
	const day = "to_seconds(26 * 3600)"
	return sq.F("TRY(%s(CAST(%s - "+day+" AS TIMESTAMP) + "+day+", CAST(%s + "+day+" AS TIMESTAMP) - "+day+"))",
		map[ir.Tag]sq.SQL{ir.GreaterEqual: "least", ir.LessEqual: "greatest"}[t.Op], t.Key, t.Key)
}
