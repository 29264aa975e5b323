package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Refresh is what it takes to bring one table up to date.
type Refresh struct {
	Plan *Plan
	// Sources are in the order of Plan.Inputs. A rebuild asks for no change.
	Sources []zset.Source
	// State must be empty for a rebuild.
	State zset.State
	// Target has the table's stored rows, in Plan.Schema. It is nil if there is no table yet.
	Target zset.Table
	// SortBy is the order of the inserted rows. The default is Plan.Key.
	SortBy []string
	// Rebuild computes all rows and state from scratch. The result is still only
	// the difference to Target.
	Rebuild bool
	// Recompute makes a rebuild run the query as it is written, and keep no state.
	Recompute bool
	// Replace, if set, is recomputed from the sources, frozen rows included.
	Replace *Span
	// Now is the clock of this refresh, and Previous that of the last.
	Now, Previous time.Time
	// Notes are those of the last refresh's Result.
	Notes []byte
}

// notes is what one refresh tells the next, besides its arrangements.
type notes struct {
	Indexes []*index `json:"indexes,omitempty"`
	// Stateless is set if the operators failed where the user's SQL did not, so
	// that the table is right but has no state.
	Stateless bool `json:"stateless,omitempty"`
	// Dropped is set if the table has no state because it was recomputed.
	Dropped bool `json:"dropped,omitempty"`
	// WinnersInTable is set if the table is the arrangement of its last operator.
	WinnersInTable bool `json:"winners_in_table,omitempty"`
	// Last is of the last incremental refresh in which a source had changed.
	Last *effort `json:"last,omitempty"`
}

// Refresh computes the change to a table, and writes the new runs of its state.
// If it fails with zset.ErrDamagedState, ErrEvaluation or ErrThawed, try a rebuild.
func (e *Engine) Refresh(ctx context.Context, job Refresh) (*Result, error) {
	if len(job.Sources) != len(job.Plan.tree.Sources) {
		return nil, fmt.Errorf("the plan reads %d tables, but %d were given", len(job.Plan.tree.Sources), len(job.Sources))
	}
	var last notes
	if !job.Rebuild && len(job.Notes) > 0 {
		if err := json.Unmarshal(job.Notes, &last); err != nil {
			return nil, fmt.Errorf("%w: its notes: %w", zset.ErrDamagedState, err)
		}
	}
	if last.Dropped {
		return nil, fmt.Errorf("%w: the last refresh kept none", zset.ErrDamagedState)
	}
	rows, total := job.sizes(last)
	c := newCircuit(e.admit(ctx, job.Plan.tree, rows, total), job, last)
	result := c.refresh()
	if job.Rebuild && c.retryWithoutBulk() {
		c = newCircuit(c.workspace, job, last)
		result = c.refresh()
	}
	c.write()
	var err error
	if result.Notes, err = json.Marshal(c.notes); !c.check(err) {
		c.close()
		return nil, c.err
	}
	result.Recomputed, result.StateChanged = c.recomputed, len(c.additions) > 0
	return result, nil
}

// sizes estimates the rows that a refresh starts from, and those of its sources.
func (job Refresh) sizes(last notes) (rows, total int64) {
	for _, source := range job.Sources {
		rows, total = rows+source.ChangeSize(), total+source.Size()+source.ChangeSize()
	}
	recomputes := slices.ContainsFunc(job.Plan.tree.Nodes, func(n *ir.Node) bool { return n.Recomputes != "" })
	if job.Rebuild || last.Stateless || job.Plan.tree.Whole != "" || job.Replace != nil || recomputes {
		rows = total
	}
	return rows, total
}

func (c *circuit) refresh() *Result {
	target := newTarget(c.workspace, c.job)
	if !c.job.Rebuild {
		c.checkThaw()
	}
	if !c.job.Rebuild && c.plan.Whole == "" && !c.notes.Stateless {
		change := c.keep(c.only(c.step(), c.plan.Output, c.live(c.job.Now)...))
		if c.job.Replace != nil {
			return c.withSpan(target, change)
		}
		if c.beaten != nil {
			result := target.result(change, weights{c.count(change).positive, c.beaten.size}, c.beaten.places)
			result.unread = c.beaten.rows
			return result
		}
		if c.located != "" {
			return target.applyWithin(change, c.located)
		}
		return target.apply(change)
	}
	changed := slices.ContainsFunc(c.job.Sources, func(s zset.Source) bool { return c.job.Rebuild || s.ChangeSize() > 0 })
	if !c.job.Rebuild && !changed && !c.plan.UsesClock && !c.plan.Volatile && c.job.Replace == nil {
		return target.apply(c.empty(c.plan.Output))
	}
	open := c.live(c.job.Now)
	if open != nil && c.job.Replace != nil {
		within, _ := c.span()
		open = []sq.SQL{sq.Or(open[0], within)}
	}
	if !c.job.Rebuild {
		c.recomputed, c.job.Rebuild = []string{wholeQuery}, true
	}
	if c.notes = (notes{Dropped: c.job.Recompute && slices.ContainsFunc(c.plan.Nodes, remembers)}); c.plan.Whole == "" && !c.job.Recompute {
		c.notes.WinnersInTable = c.served != nil && c.served.sortedBy(target)
		if rows := c.build(); !errors.Is(c.err, ErrEvaluation) {
			return target.replace(rows, open)
		}
		// An expression may have met a row that the kernel's own plan filters out
		// first. If the query itself is at fault, it says so in its own words.
		c.reset()
		c.additions, c.notes = nil, notes{Stateless: true}
	}
	c.recomputed = []string{wholeQuery}
	tables := make([]zset.Table, len(c.job.Sources))
	for i, source := range c.job.Sources {
		tables[i] = source
	}
	return target.replace(c.keep(c.whole(tables, c.job.Now)), open)
}

// remembers reports whether a node keeps state, or relies on having broken ties its own way.
func remembers(n *ir.Node) bool {
	return n.Op == ir.Window || n.Op == ir.AsOf || statefulRule(at{n: n}) != nil
}

const wholeQuery = "query"
