package circuit

import (
	"slices"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/delta/internal/target"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Each strategy starts from a new circuit that is Building, and returns the change to the stored table.

func (c *Circuit) openTable() {
	c.table = target.New(c.Workspace, c.Job.Target, c.Job.SortBy, c.Thresholds.FindByKeyRows)
	c.table.Merging = target.Merging{Kept: c.Job.Kept, Now: c.Job.Now, Peek: func(p rel.Probe) rel.Set {
		return New(c.Workspace, c.Job, c.Thresholds, Peeking).Fetch(c.Plan.Root(), p)
	}}
}

// Incremental takes the sources' changes through the operators, given the metadata of the last refresh.
func (c *Circuit) Incremental(last Metadata) *target.Change {
	c.openTable()
	c.Mode, c.Metadata = Updating, last
	c.checkThaw()
	change := c.Keep(c.unfrozen(c.step(), c.Plan.NotFrozen(c.Job.Now)))
	switch {
	case c.Job.Replace != nil:
		return c.table.Apply(c.withSpan(change))
	case c.Superseded != nil:
		return c.table.Supersede(change, *c.Superseded)
	case c.located != "":
		return c.table.ApplyWithin(change, c.located)
	}
	return c.table.Apply(change)
}

// Rebuild evaluates the operators from scratch, with all their state.
func (c *Circuit) Rebuild() *target.Change {
	c.openTable()
	c.Metadata.WinnersInTable = c.tableHoldsWinners()
	return c.finishBuild(c.Evaluate())
}

// finishBuild plans the indexes while the inputs are at hand, and replaces the stored rows.
func (c *Circuit) finishBuild(rows rel.Set) *target.Change {
	c.measureState()
	// The first shard's metadata stands for all.
	if c.Job.Shard == nil || c.Job.Shard.Number == 0 {
		c.planIndexes(rows.Size)
	}
	return c.replace(rows)
}

// Recompute runs the query as it is written.
func (c *Circuit) Recompute() *target.Change {
	c.openTable()
	c.Metadata.NoState = slices.ContainsFunc(c.rules, func(r Rule) bool { return !r.Traits().FollowsQuery })
	c.Recomputed = []string{ir.WholeQuery}
	return c.table.Replace(c.Keep(c.queryRows()), c.replaceable)
}

// queryRows leaves a recursion that does not fit in memory to the operators, since the kernel's own cannot spill.
func (c *Circuit) queryRows() rel.Set {
	recurses := c.Plan.Whole == "" && slices.ContainsFunc(c.Plan.Nodes, ir.Is[*ir.Recursive])
	if recurses && c.IsFrugal() && c.Plan.Frozen == nil {
		return c.Only(New(c.Workspace, c.Job, c.Thresholds, Peeking).All(c.Plan.Root()), c.Plan.Output)
	}
	return c.Whole(c.Job.Sources, c.Job.Now)
}

// RecomputeIfChanged is the incremental refresh of a plan without operators.
func (c *Circuit) RecomputeIfChanged(sourcesChanged bool) *target.Change {
	c.checkThaw()
	if !sourcesChanged && !c.Plan.UsesClock && !c.Plan.Volatile && c.Job.Replace == nil {
		c.openTable()
		return c.table.Apply(c.Empty(c.Plan.Output))
	}
	return c.Recompute()
}

// replaceable is the part of a difference that a refresh from scratch may apply: the
// rows that are not frozen, and those that it is asked to replace.
func (c *Circuit) replaceable(difference rel.Set) rel.Set {
	conditions := c.Plan.NotFrozen(c.Job.Now)
	if conditions != nil && c.Job.Replace != nil {
		within, _ := c.span()
		conditions = []sq.SQL{sq.Or(conditions[0], within)}
	}
	return c.unfrozen(difference, conditions)
}
