package delta

import (
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// threshold adds to each row how it compares with a bound that follows the clock.
// With B the rows between the old bound b and the new one b':
//
//	Δ = mark(ΔI, b) + mark(B, b') − mark(B, b)
//
// It keeps nothing. Under ts > now() - 1 hour, a refresh at 11:30 after one at
// 10:30 looks up the rows from 09:30 to 10:30, and the filter above deletes them.
type threshold struct{ at }

func (t threshold) change() rel {
	bounds := t.n.Inputs[1]
	now := t.keep(t.all(bounds))
	before := t.former(bounds, everything, now)
	changed := t.mark(t.settled(t.input()), before)
	if t.settled(bounds).isEmpty() {
		return changed
	}
	crossing := t.keep(t.current(t.input(), t.between(t.settled(bounds))))
	return t.minus(t.plus(changed, t.mark(crossing, now)), t.mark(crossing, before))
}

func (t threshold) between(bounds rel) probe {
	value, bound := t.n.On[0].Left, t.n.On[0].Right
	if t.exists(bounds.query, bound.SQL()+" IS NULL") {
		return everything
	}
	return t.matching(bounds, []ir.Cond{{Left: value, Op: ir.GreaterEqual, Right: bound}, {Left: value, Op: ir.LessEqual, Right: bound}})
}

func (t threshold) rows(p probe) rel {
	return t.mark(t.fetch(t.input(), p.on(t.input().Out)), t.all(t.n.Inputs[1]))
}

func (t threshold) mark(z, bound rel) rel {
	if z.isEmpty() {
		return t.empty(t.n.Out)
	}
	marked := sq.Select{
		List: []sq.SQL{"z.*", sq.As(t.n.On[0].Expr().SQL(), t.n.Mark.SQL())},
		From: sq.F("%s AS z, %s AS b", z.query, bound.query),
	}
	return selectRel(sq.Select{From: marked.SQL()}, t.n.Out, z.weight())
}
