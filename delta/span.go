package delta

import (
	"fmt"
	"slices"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Span is the rows of a result with From <= Column < To. The bounds are text that
// SQL casts to the column's type.
type Span struct {
	Column, From, To string
}

// span returns the condition that a row is in the job's span, and a probe for those rows.
func (c *circuit) span() (within sq.SQL, p probe) {
	s := c.job.Replace
	at := slices.Index(resultNames(c.plan), s.Column)
	if at < 0 {
		c.check(fmt.Errorf("the table has no column %q", s.Column))
		return "FALSE", probe{none: true}
	}
	id := c.plan.Output[at]
	from, to := sq.Cast(sq.String(s.From), c.plan.Type(id)), sq.Cast(sq.String(s.To), c.plan.Type(id))
	var k keyTable
	k.add(id, ir.GreaterEqual, from)
	k.add(id, ir.LessEqual, to)
	return sq.F("coalesce(%s >= %s AND %s < %s, FALSE)", id.SQL(), from, id.SQL(), to), c.finish(k)
}

// withSpan replaces what a change does within the span by the difference between
// the table and a recompute. That reads the sources alone, since the state may
// have forgotten frozen keys.
func (c *circuit) withSpan(t target, change rel) *Result {
	within, p := c.span()
	job := c.job
	job.Rebuild = true
	sources := newCircuit(c.workspace, job, notes{})
	sources.stateless = true
	fresh := c.only(sources.fetch(c.plan.Root(), p), c.plan.Output, within)
	located, size := t.locate(p, c.plan.Output)
	stored := c.only(c.rowsOf(located, c.plan.Output, size), c.plan.Output, within)
	return t.apply(c.consolidate(c.minus(c.plus(c.only(change, change.cols, "NOT "+within), fresh), stored)))
}
