package delta

import (
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// match is the left-linear rule of left, semi, anti and exists joins.
//
// Where keys alone decide a match, the planner counts the right rows by key. A
// semi, anti or exists join then has only the distinct keys on its right, which
// change when a count crosses zero. A left join has them as a third input D:
//
//	Δ(L ⟕ R) = ΔL ⟕ R  +  L' ⋈ ΔR  −  (L' ⋈ ΔD) padded with NULLs
//
// So a customer's second order adds one row and reads none of their others, and
// deleting their last one brings the padded row back.
type match struct{ at }

func (m match) affected(changed rel) probe { return m.matching(changed, m.n.On) }
func (m match) partners(left rel) probe    { return m.matching(left, mirrored(m.n.On)) }

func (m match) apply(left, right rel) rel {
	if left.isEmpty() {
		return m.empty(m.n.Out)
	}
	on := sq.And(sq.Each(m.n.Conditions(), (*ir.Expr).SQL)...)
	from := func(kind sq.SQL) sq.Select {
		return sq.Select{From: sq.F("%s AS l %s JOIN %s AS r ON %s", left.query, kind, right.query, on)}
	}
	switch m.n.Op {
	case ir.Semi:
		return selectRel(from("SEMI"), m.n.Out, left.weight())
	case ir.Anti:
		return selectRel(from("ANTI"), m.n.Out, left.weight())
	case ir.Exists:
		mark := sq.As(sq.F("EXISTS (SELECT 1 FROM %s AS r WHERE %s)", right.query, on), m.n.Mark.SQL())
		return selectRel(sq.Select{From: sq.Select{List: []sq.SQL{"*", mark}, From: sq.As(left.query, "l")}.SQL()}, m.n.Out, left.weight())
	default:
		if left.unit && right.unit {
			return selectRel(from("LEFT"), m.n.Out, weightOne)
		}
		return selectRel(from("LEFT"), m.n.Out, "l.w * coalesce(r.w, 1) AS w")
	}
}

func (m match) countedChange() rel {
	left, right := m.n.Inputs[0], m.n.Inputs[1]
	partners := m.partners(m.settled(left))
	ofLeft := m.apply(m.settled(left), m.former(right, partners, m.current(right, partners)))

	touched := m.keep(m.current(left, m.affected(m.settled(right))))
	matches := m.product([]rel{touched, m.settled(right)}, m.n.Conditions(), m.n.Out)

	counts := m.n.Inputs[2]
	crossed := m.product([]rel{touched, m.only(m.settled(counts), counts.Keys)}, m.n.Conditions(), touched.cols)
	return m.minus(m.plus(ofLeft, matches), m.apply(crossed, m.empty(right.Out)))
}
