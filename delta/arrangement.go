package delta

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// arrangement is a Z-set in state, sorted by its first columns.
type arrangement struct {
	name string
	cols []ir.ID
	keys int
	// alive is a condition on the keys. Other rows are forgotten.
	alive []sq.SQL
}

func arrange(name string, keys, cols []ir.ID) arrangement {
	others := slices.DeleteFunc(slices.Clone(cols), func(id ir.ID) bool { return slices.Contains(keys, id) })
	return arrangement{name: name, cols: slices.Concat(keys, others), keys: len(keys)}
}

// arranged is the node's own arrangement.
func (a at) arranged(cols []ir.ID) arrangement {
	layout := arrange(arrangementName(a.n), a.n.Keys, cols)
	layout.alive = a.alive[a.n]
	return layout
}

// incoming is the input's change, for the keys that the node has not forgotten.
func (a at) incoming() rel { return a.keep(a.remembered(a.settled(a.input()))) }

func (a at) remembered(changed rel) rel {
	if a.alive[a.input()] != nil {
		return changed
	}
	return a.only(changed, changed.cols, a.alive[a.n]...)
}

func arrangementName(n *ir.Node) string { return "op" + strconv.Itoa(n.Index) }

// fields names the columns in the stored runs.
func (a arrangement) fields() (names []string) {
	for _, id := range a.cols {
		names = append(names, "c"+strconv.Itoa(int(id)))
	}
	return names
}

// addition is a run that this refresh will write.
type addition struct {
	to   arrangement
	rows rel
}

// add schedules a run. Runs are written last, so that reads see the old state.
func (c *circuit) add(a arrangement, z rel) rel {
	if z = c.keep(c.only(z, a.cols)); !z.isEmpty() && !c.inTable(a) {
		c.additions = append(c.additions, addition{a, z})
	}
	return z
}

// stored has exactly the rows that p asks for, as the last refresh left them,
// plus those of a change.
func (c *circuit) stored(a arrangement, p probe, change rel) rel {
	if p.none {
		return c.empty(a.cols)
	}
	if c.inTable(a) {
		return c.keep(c.inside(c.storedWinners(a, p), p))
	}
	runs := c.readOnce(a.name, p, func() rel {
		where := c.filter(p, a.cols, a.fields(), inState)
		return c.only(c.loadZSet(func() (array.RecordReader, error) { return c.job.State.Rows(c.ctx, a.name, where) }, a.cols), a.cols, a.alive...)
	})
	if change.isEmpty() {
		return c.keep(c.positive(c.inside(runs, p)))
	}
	return c.contents(c.inside(c.plus(runs, change), p))
}

// write stores each addition as one run, merged with the older runs it has outgrown.
func (c *circuit) write() {
	for _, added := range c.additions {
		a, z := added.to, added.rows
		older := c.loadZSet(func() (array.RecordReader, error) { return c.job.State.Take(c.ctx, a.name, z.size) }, a.cols)
		if !older.isEmpty() {
			z = c.sumWeights(c.plus(z, older))
		}
		run := sq.Select{From: z.query, Where: a.alive}
		for i, name := range a.fields() {
			run.List = append(run.List, sq.As(sq.Cast(a.cols[i].SQL(), inState(c.plan.Type(a.cols[i]))), sq.Ident(name)))
			if i < a.keys {
				run.OrderBy = append(run.OrderBy, sq.Ident(name))
			}
		}
		run.List = append(run.List, sq.As("w", sq.Ident(zset.Weight)))
		c.stream(run.SQL(), func(rows array.RecordReader) error { return c.job.State.Add(c.ctx, a.name, a.keys, rows) })
	}
}

// stateRule is an operator whose result is some columns of an arrangement.
type stateRule interface {
	// layout is the arrangement, which is named after the node.
	layout() arrangement
	// build has at least the rows that p asks for, from the input.
	build(p probe) rel
	// update has its change, from the input's.
	update() rel
}

func statefulRule(here at) stateRule {
	switch {
	case here.n.Op == ir.Aggregate:
		return aggregate{here}
	case here.n.Op == ir.TopK:
		return topK{here}
	case here.n.Op == ir.Opaque:
		return opaque{here}
	case here.n.Stored:
		return window{here}
	}
	return nil
}

// stateful answers both questions from a stateRule's arrangement.
type stateful struct {
	at
	rule stateRule
}

func (s stateful) change() rel {
	s.noteRecompute()
	return s.add(s.rule.layout(), s.cancel(s.rule.update()))
}

func (s stateful) rows(p probe) rel {
	a := s.rule.layout()
	if s.stateless {
		return s.rule.build(p)
	} else if s.job.Rebuild {
		return s.add(a, s.rule.build(everything))
	}
	change := s.empty(a.cols)
	if at := slices.IndexFunc(s.additions, func(added addition) bool { return added.to.name == a.name }); at >= 0 {
		change = s.additions[at].rows
	}
	return s.stored(a, p, change)
}

// before has the old rows of a stateRule's arrangement that p asks for.
func (a at) before(layout arrangement, p probe) rel { return a.stored(layout, p, a.empty(layout.cols)) }
