package circuit

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
)

// Where a source's files do not prune by the key, each shard would scan all of them. An exchange reads them once
// instead. The source is cut into pieces of any rows, and each piece's rows are stored as a run that is sorted by
// the shard which they belong to:
//
//	σᵢ(I) = σᵢ(piece₁) + … + σᵢ(pieceₘ)
//
// A shard then reads its own stretch of each run. The runs are scratch, and no commit refers to them.

const shardColumn = "shard"

// exchangeOf lays out a node's rows. The runs have shardColumn before them.
func exchangeOf(n *ir.Node) Arrangement { return Arrangement{Name: ArrangementName(n), Cols: n.Out} }

// WriteExchange stores the rows of the nodes that a split exchanges. The job's sources are pieces, and it has no shard.
func (c *Circuit) WriteExchange(of *Shard) {
	for _, index := range of.Exchanged {
		n, key := c.Plan.Nodes[index], of.Split.Keys[index]
		rows, layout := c.All(n), exchangeOf(n)
		if rows.IsEmpty() {
			continue
		}
		number := sq.Cast(of.NumberOf(key, c.Plan.Type(key)), sq.BigInt)
		run := c.runOf(layout, rows)
		run.List, run.OrderBy = slices.Insert(run.List, 0, sq.As(number, shardColumn)), []sq.SQL{number}
		c.StreamSorted(run, func(rows array.RecordReader) error { return c.Job.Exchange.Add(c.Ctx, layout.Name, 1, rows) })
	}
}

// exchangeRule takes a node's rows from the exchange, and never asks the node's input.
type exchangeRule struct {
	Rule
	c    *Circuit
	node *ir.Node
}

func (r exchangeRule) Rows(rel.Probe) rel.Set {
	c, layout := r.c, exchangeOf(r.node)
	return c.ReadOnce("exchange "+layout.Name, rel.Everything, func() rel.Set {
		bounds := array.NewInt64Builder(memory.DefaultAllocator)
		bounds.AppendValues([]int64{int64(c.Job.Shard.Number), int64(c.Job.Shard.Number)}, nil)
		where := zset.Filter{Ranges: []zset.Range{{Column: shardColumn, Bounds: bounds.NewArray()}}}
		columns := slices.Concat([]kernel.Column{{Name: shardColumn, Type: sq.BigInt}},
			c.Columns(layout.Cols), []kernel.Column{{Name: "w", Type: sq.BigInt}})
		open := func() (array.RecordReader, error) { return c.Job.Exchange.Rows(c.Ctx, layout.Name, where) }
		table, size := c.Load(open, columns, nil)
		if size == 0 {
			return c.Empty(layout.Cols)
		}
		own := shardColumn + " = " + sq.Int(c.Job.Shard.Number)
		return rel.Select(sq.Select{From: table, Where: []sq.SQL{own}}, layout.Cols, rel.WeightOne)
	})
}
