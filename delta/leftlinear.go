package delta

import (
	"slices"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// leftLinear is a join f(L, R) that treats each left row by itself. With K the
// left rows that ΔR could affect:
//
//	Δf = f(L'∩K + ΔL∖K, R') − f(L∩K, R)
//
// Outside K the old and the new R give the same answers. New rows meet only new
// rows and old ones only old, so no pair is evaluated that never existed.
// Deleting a customer looks up their orders, retracts them with the customer and
// inserts them with NULLs.
type leftLinear struct {
	at
	rule sidedRule
}

type sidedRule interface {
	// affected asks for the left rows whose result a change on the right can alter.
	affected(changed rel) probe
	// partners asks for the right rows that decide the result of left rows.
	partners(left rel) probe
	apply(left, right rel) rel
}

func (l leftLinear) change() rel {
	left, right := l.n.Inputs[0], l.n.Inputs[1]
	if l.n.Op == ir.Left && len(l.n.Inputs) == 3 {
		return match{l.at}.countedChange()
	}
	changed, affected := l.settled(left), l.rule.affected(l.settled(right))
	touched := l.keep(l.current(left, affected))
	partners := l.rule.partners(l.plus(touched, changed))
	rightNow := l.keep(l.current(right, partners))
	after := l.rule.apply(l.plus(touched, l.outside(changed, affected)), rightNow)
	if affected.none {
		return after
	}
	return l.minus(after, l.rule.apply(l.former(left, affected, touched), l.former(right, partners, rightNow)))
}

func (l leftLinear) rows(p probe) rel {
	left, right := l.n.Inputs[0], l.n.Inputs[1]
	onLeft := p.on(left.Out)
	if onRight := p.on(right.Out); onLeft.isAll() && l.excludesNulls(onRight) {
		// Only rows with a match are asked for, so the right side can lead.
		onLeft = l.matching(l.current(right, onRight), l.n.On)
	}
	if onLeft.isAll() {
		return l.rule.apply(l.all(left), l.all(right))
	}
	rows := l.keep(l.current(left, onLeft))
	return l.rule.apply(rows, l.current(right, l.rule.partners(rows)))
}

// excludesNulls reports whether p rules out a row that is NULL in all its columns.
func (w *workspace) excludesNulls(p probe) bool {
	if len(p.terms) == 0 || slices.ContainsFunc(p.terms, func(t term) bool { return t.op != ir.Same }) {
		return len(p.terms) > 0
	}
	return !w.exists(p.keys, sq.Each(p.terms, func(t term) sq.SQL { return t.key + " IS NULL" })...)
}
