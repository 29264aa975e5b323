package delta

import (
	"fmt"
	"slices"

	"github.com/refresher/refresher/internal/ir"
)

// An index is an arrangement of a node's rows by columns that its source is not
// sorted by. None is made up front. Each lookup records how many rows an index
// would have saved it, and once those pay for building one, it is built. So a
// table never pays more than a few times what the better choice would have cost.
type index struct {
	Node int     `json:"node"`
	Keys []ir.ID `json:"keys"`
	// Saving is in rows examined.
	Saving int64 `json:"saving,omitempty"`
	Built  bool  `json:"built,omitempty"`
}

const (
	// rowsPerKey is about what an arrangement examines for one key: a row group.
	rowsPerKey = 4096
	// buildCost is that of reading, sorting and writing a row, in rows examined.
	buildCost = 3
)

func (c *circuit) indexLayout(x *index) arrangement {
	return arrange(fmt.Sprintf("index%d", slices.Index(c.notes.Indexes, x)), x.Keys, c.plan.Nodes[x.Node].Out)
}

// indexable reports whether a node's lookups go straight to storage.
func indexable(n *ir.Node) bool {
	if n.Linear() {
		return !slices.ContainsFunc(n.Inputs, func(input *ir.Node) bool { return !indexable(input) })
	}
	return n.Op == ir.Scan || statefulRule(at{n: n}) != nil
}

// lookUp has exactly the new rows of a node that p asks for, from an index if there is one.
func (c *circuit) lookUp(n *ir.Node, p probe) rel {
	keys := p.equalities().columns()
	if p.none || len(keys) == 0 || !indexable(n) {
		return c.inside(c.fetch(n, p), p)
	}
	slices.Sort(keys)
	x := &index{Node: n.Index, Keys: keys}
	at := slices.IndexFunc(c.notes.Indexes, func(other *index) bool { return other.Node == x.Node && slices.Equal(other.Keys, keys) })
	if at >= 0 {
		x = c.notes.Indexes[at]
	}
	if x.Built {
		return c.only(c.stored(c.indexLayout(x), p, c.settled(n)), n.Out)
	}
	examined := c.examined()
	found := c.inside(c.fetch(n, p), p)
	excess := c.examined() - examined - min(p.size*rowsPerKey, int64(c.estimate(n).all))
	if excess > 0 {
		found = c.keep(found)
		if x.Saving += max(excess-found.size, 0); at < 0 {
			c.notes.Indexes = append(c.notes.Indexes, x)
		}
	}
	return found
}

func (c *circuit) examined() int64 {
	rows := c.job.State.RowsRead()
	for _, source := range c.job.Sources {
		rows += source.RowsRead()
	}
	return rows
}

// maintainIndexes brings the indexes up to date, and builds those that are earned.
func (c *circuit) maintainIndexes() {
	for _, x := range c.notes.Indexes {
		if n := c.plan.Nodes[x.Node]; x.Built {
			c.add(c.indexLayout(x), c.settled(n))
		} else if float64(x.Saving) > buildCost*c.estimate(n).base {
			c.add(c.indexLayout(x), c.all(n))
			x.Built, x.Saving = true, 0
		}
	}
}
