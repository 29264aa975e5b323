package circuit

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Arrangement is a Z-set in state, sorted by its first columns.
type Arrangement struct {
	Name string
	Cols []ir.ID
	Keys int
	// alive is a condition on the keys. Other rows are forgotten.
	alive []sq.SQL
	// node is the one whose rows or state it holds.
	node *ir.Node
}

// Arrange lays some columns out with the keys first.
func Arrange(name string, keys, cols []ir.ID) Arrangement {
	others := slices.DeleteFunc(slices.Clone(cols), func(id ir.ID) bool { return slices.Contains(keys, id) })
	return Arrangement{Name: name, Cols: slices.Concat(keys, others), Keys: len(keys)}
}

// ArrangementName is the stored name of a node's own arrangement.
func ArrangementName(n *ir.Node) string { return "op" + strconv.Itoa(n.Index) }

// Fields names the columns in the stored runs.
func (a Arrangement) Fields() (names []string) {
	for _, id := range a.Cols {
		names = append(names, "c"+strconv.Itoa(int(id)))
	}
	return names
}

// addition is a run that this refresh will write.
type addition struct {
	to   Arrangement
	rows rel.Set
}

// Add schedules a run. Runs are written last, so that reads see the old state.
func (c *Circuit) Add(a Arrangement, z rel.Set) rel.Set {
	if c.Plan.HasPrivate(a.Cols) {
		c.Check(fmt.Errorf("%w: the arrangement %s would hold the value of a variable", rel.ErrInternal, a.Name))
	}
	if z = c.Keep(c.Only(z, a.Cols)); !z.IsEmpty() && !c.InTable(a) {
		c.additions = append(c.additions, addition{a, z})
	}
	return z
}

// Stored has exactly the rows that p asks for, as the last refresh left them,
// plus those of a change.
func (c *Circuit) Stored(a Arrangement, p rel.Probe, change rel.Set) rel.Set {
	if p.None {
		return c.Empty(a.Cols)
	}
	if c.InTable(a) {
		return c.Keep(c.Inside(c.ownRows(a.node, c.storedWinners(a, p)), p))
	}
	runs := c.runs(a, p)
	if change.IsEmpty() {
		return c.Keep(c.Positive(c.Inside(runs, p)))
	}
	return c.Contents(c.Inside(c.Plus(runs, change), p))
}

// runs has at least the old rows of an arrangement that p asks for.
func (c *Circuit) runs(a Arrangement, p rel.Probe) rel.Set {
	if at := slices.IndexFunc(c.restored, func(whole addition) bool { return whole.to.Name == a.Name }); at >= 0 {
		return c.restored[at].rows
	}
	return c.ReadOnce(a.Name, p, func() rel.Set {
		where := c.Filter(p, a.Cols, a.Fields(), rel.InState)
		open := func() (array.RecordReader, error) { return c.Job.State.Rows(c.Ctx, a.Name, where) }
		return c.ownRows(a.node, c.Only(c.LoadZSet(open, a.Cols), a.Cols, a.alive...))
	})
}

// Write stores each addition, and reports whether there was one.
func (c *Circuit) Write() bool {
	if c.Err != nil {
		return false
	}
	for _, whole := range c.restored {
		if c.Job.State.Drop(whole.to.Name); !whole.rows.IsEmpty() {
			c.WriteRun(whole.to, whole.rows)
		}
	}
	for _, added := range c.additions {
		if c.stores(added.to) {
			c.WriteRun(added.to, added.rows)
		}
	}
	return len(c.restored)+len(c.additions) > 0
}

// WriteRun stores some rows at once, as one run, merged with the older runs it has outgrown.
func (c *Circuit) WriteRun(a Arrangement, z rel.Set) {
	take := func() (array.RecordReader, error) { return c.Job.State.Take(c.Ctx, a.Name, z.Size) }
	if older := c.LoadZSet(take, a.Cols); !older.IsEmpty() {
		z = c.SumWeights(c.Plus(z, older))
	}
	add := func(rows array.RecordReader) error { return c.Job.State.Add(c.Ctx, a.Name, a.Keys, rows) }
	c.StreamSorted(c.runOf(a, z), add)
}

// runOf has some rows in the columns, types and order of an arrangement's runs.
func (c *Circuit) runOf(a Arrangement, z rel.Set) sq.Select {
	run := sq.Select{From: sq.As(z.Query, "z"), Where: a.alive}
	for i, name := range a.Fields() {
		value := sq.Cast("z."+a.Cols[i].SQL(), rel.InState(c.Plan.Type(a.Cols[i])))
		run.List = append(run.List, sq.As(value, sq.Ident(name)))
		if i < a.Keys {
			run.OrderBy = append(run.OrderBy, value)
		}
	}
	run.List = append(run.List, sq.As("w", sq.Ident(zset.Weight)))
	return run
}
