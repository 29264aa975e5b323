package circuit

import (
	"fmt"
	"slices"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Span is converted from delta.Span: the rows of a result with From <= Column < To.
type Span struct {
	Column, From, To string
}

// span returns the condition that a row is in the job's span, and a probe for those rows.
func (c *Circuit) span() (within sq.SQL, p rel.Probe) {
	s := c.Job.Replace
	at := slices.Index(c.Plan.ResultNames(), s.Column)
	if at < 0 {
		c.Check(fmt.Errorf("the table has no column %q", s.Column))
		return "FALSE", rel.Probe{None: true}
	}
	id := c.Plan.Output[at]
	from, to := sq.Cast(sq.String(s.From), c.Plan.Type(id)), sq.Cast(sq.String(s.To), c.Plan.Type(id))
	var k rel.KeyTable
	k.Add(id, ir.GreaterEqual, from)
	k.Add(id, ir.LessEqual, below(to, c.Plan.Type(id)))
	return sq.F("coalesce(%s >= %s AND %s < %s, FALSE)", id.SQL(), from, id.SQL(), to), c.Finish(k)
}

// withSpan replaces what a change does within the span by the difference between
// the table and a recompute. That reads the sources alone, since the state may
// have forgotten frozen keys.
func (c *Circuit) withSpan(change rel.Set) rel.Set {
	within, p := c.span()
	sources := New(c.Workspace, c.Job, c.Thresholds, Peeking)
	fresh := c.Only(sources.Fetch(c.Plan.Root(), p), c.Plan.Output, within)
	located, size := c.table.Locate(p, c.Plan.Output)
	stored := c.Only(c.RowsOf(located, c.Plan.Output, size), c.Plan.Output, within)
	return c.Consolidate(c.Minus(c.Plus(c.Only(change, change.Cols, "NOT "+within), fresh), stored))
}
