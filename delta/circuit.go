package delta

import (
	"slices"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// operator is the rule of one node.
type operator interface {
	// change is the node's new rows minus its old ones.
	change() rel
	// rows has all the new rows that p asks for, and maybe others. Its weights
	// are positive.
	rows(p probe) rel
}

// circuit evaluates the nodes of a plan for one refresh, each at most once.
type circuit struct {
	*workspace
	job       Refresh
	notes     notes
	readers   map[*ir.Node]int
	estimates map[*ir.Node]estimate

	changes, settledChanges, wholes map[*ir.Node]rel
	// reads remembers what storage has given, by what it was asked for.
	reads map[string][]read
	// additions has what this refresh adds to each arrangement, in order.
	additions []addition
	// recomputed names the operators that went over all of their input.
	recomputed []string
	// alive has, for some nodes, the condition that a row can reach one that is not frozen.
	alive map[*ir.Node][]sq.SQL
	// served is nil unless the table could be the arrangement of a top-k.
	served *tableWinners
	// located has stored rows with their places, if the table was read as an arrangement.
	located sq.SQL
	// beaten, if set, is deleted besides what the change says.
	beaten *beaten
	// stateless makes a rebuild that computes only the rows asked for, and keeps nothing.
	stateless bool
}

type read struct {
	asked probe
	found rel
}

func newCircuit(w *workspace, job Refresh, n notes) *circuit {
	c := &circuit{
		workspace: w, job: job, notes: n, readers: map[*ir.Node]int{}, estimates: map[*ir.Node]estimate{}, reads: map[string][]read{},
		changes: map[*ir.Node]rel{}, settledChanges: map[*ir.Node]rel{}, wholes: map[*ir.Node]rel{}, alive: map[*ir.Node][]sq.SQL{},
		served: findTableWinners(w.plan),
	}
	for _, node := range w.plan.Nodes {
		for _, input := range node.Inputs {
			c.readers[input]++
		}
	}
	if w.plan.Frozen != nil && w.plan.Whole == "" {
		c.freeze(w.plan.Root(), w.frozenAt(w.plan.Frozen, job.Now))
	}
	return c
}

// at is a node of a circuit. Each operator is a view of one.
type at struct {
	*circuit
	n *ir.Node
}

func (c *circuit) operator(n *ir.Node) operator {
	here := at{c, n}
	if rule := statefulRule(here); rule != nil {
		return stateful{here, rule}
	}
	switch n.Op {
	case ir.Scan:
		return scan{here}
	case ir.Values, ir.Clock:
		return constant{here}
	case ir.Union:
		return union{here}
	case ir.Join:
		return join{here}
	case ir.Left, ir.Semi, ir.Anti, ir.Exists:
		return leftLinear{here, match{here}}
	case ir.AsOf:
		return leftLinear{here, asOf{here}}
	case ir.Threshold:
		return threshold{here}
	case ir.Window:
		return window{here}
	default:
		return linear{here}
	}
}

// build evaluates the plan from scratch, with all its state, and returns its rows.
func (c *circuit) build() rel {
	for _, n := range c.plan.Nodes {
		if statefulRule(at{c, n}) != nil && !c.stateless {
			c.all(n)
		}
	}
	return c.keep(c.only(c.all(c.plan.Root()), c.plan.Output))
}

// step takes in the sources' changes, and returns the result's.
func (c *circuit) step() rel {
	examined := c.examined()
	for _, n := range c.plan.Nodes {
		c.change(n)
	}
	if changed := changedRows(c.job.Sources); changed > 0 {
		c.notes.Last = &effort{Changed: changed, Examined: c.examined() - examined}
	}
	c.maintainIndexes()
	return c.only(c.settled(c.plan.Root()), c.plan.Output)
}

// change is a node's change. Every row in it exists, or existed.
func (c *circuit) change(n *ir.Node) rel {
	z, known := c.changes[n]
	if known {
		return z
	}
	z = c.empty(n.Out)
	changeOf := c.change
	if n.Recomputes != "" {
		changeOf = c.settled // a change that cancels is not worth a recompute
	}
	if len(n.Inputs) == 0 || slices.ContainsFunc(n.Inputs, func(input *ir.Node) bool { return !changeOf(input).isEmpty() }) {
		z = c.only(c.operator(n).change(), n.Out, c.alive[n]...)
	}
	// Scans and joins consolidate where they must.
	if !n.Linear() && n.Op != ir.Scan && n.Op != ir.Join || c.readers[n] > 1 && z.size == unknown {
		z = c.cancel(z)
		c.settledChanges[n] = z
	}
	c.changes[n] = z
	return z
}

// settled is a node's change, kept, with no row both inserted and deleted.
func (c *circuit) settled(n *ir.Node) rel {
	z := c.change(n)
	if _, known := c.settledChanges[n]; !known {
		z = c.cancel(z)
		c.changes[n], c.settledChanges[n] = z, z
	}
	return c.settledChanges[n]
}

// all has all of a node's new rows.
func (c *circuit) all(n *ir.Node) rel {
	z, known := c.wholes[n]
	if !known {
		if z = c.only(c.operator(n).rows(everything), n.Out); c.readers[n] > 1 {
			z = c.keep(z)
		}
		c.wholes[n] = z
	}
	return z
}

// fetch has all of a node's new rows that p asks for, and maybe others.
func (c *circuit) fetch(n *ir.Node, p probe) rel {
	if _, known := c.wholes[n]; p.none {
		return c.empty(n.Out)
	} else if known || p.isAll() {
		return c.all(n)
	}
	return c.only(c.operator(n).rows(p), n.Out)
}

// current has exactly the new rows of a node that p asks for.
func (c *circuit) current(n *ir.Node, p probe) rel {
	if c.job.Rebuild {
		return c.inside(c.fetch(n, p), p)
	}
	return c.lookUp(n, p)
}

// former has exactly the old rows of a node that p asks for, given the new ones.
func (c *circuit) former(n *ir.Node, p probe, current rel) rel {
	if c.settled(n).isEmpty() {
		return current
	}
	return c.contents(c.minus(current, c.inside(c.settled(n), p)))
}

// readOnce reads from storage, unless an earlier read of the same place has the rows.
func (c *circuit) readOnce(place string, p probe, fromStorage func() rel) rel {
	for _, earlier := range c.reads[place] {
		if c.covers(earlier.asked, p) {
			return earlier.found
		}
	}
	found := fromStorage()
	c.reads[place] = append(c.reads[place], read{p, found})
	return found
}

// input is the node's first input.
func (a at) input() *ir.Node { return a.n.Inputs[0] }

// noteRecompute records that the node went over all of its input, if it is one that does.
func (a at) noteRecompute() {
	if a.n.Recomputes != "" {
		a.recomputed = append(a.recomputed, operatorName(a.n))
	}
}
