package delta

import (
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// window recomputes the partitions K that a change touches:
//
//	Δ = W(I'∩K) − W(I∩K)
//
// Deleting the first of a user's three events retracts all three and inserts two,
// numbered anew; rows whose values stay the same cancel.
//
// With ties broken, most functions give the same values each time, and nothing is
// kept. Those that may not, such as a sum of floats, keep their result, and take
// the second term from it.
type window struct{ at }

func (w window) change() rel {
	w.noteRecompute()
	touched, rows := w.touched()
	return w.minus(w.apply(rows), w.apply(w.former(w.input(), touched, rows)))
}

func (w window) rows(p probe) rel {
	partitions := p.on(w.n.Keys)
	if others := p.on(w.input().Out); partitions.isAll() && !others.isAll() && len(w.n.Keys) > 0 {
		partitions = w.sameKeys(w.current(w.input(), others), w.n.Keys)
	}
	return w.apply(w.current(w.input(), partitions))
}

func (w window) layout() arrangement { return w.arranged(w.n.Out) }
func (w window) build(p probe) rel   { return w.rows(p) }

func (w window) update() rel {
	touched, rows := w.touched()
	return w.minus(w.apply(rows), w.before(w.layout(), touched))
}

func (w window) touched() (probe, rel) {
	p := w.sameKeys(w.incoming(), w.n.Keys)
	return p, w.keep(w.current(w.input(), p))
}

func (w window) apply(z rel) rel {
	cols := w.layout().cols
	if z.isEmpty() {
		return w.empty(cols)
	}
	query := sq.Select{List: ir.Names(z.cols), From: w.copies(z).query}
	ties := w.tieBreakers(w.n.Ties, z.cols)
	for _, call := range w.n.Calls {
		query.List = append(query.List, sq.As(w.n.Over(call, ties), call.ID.SQL()))
	}
	return selectRel(sq.Select{From: query.SQL()}, cols, weightOne)
}
