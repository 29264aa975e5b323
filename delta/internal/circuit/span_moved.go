package circuit

import (
	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/delta/internal/target"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/sq"
)

// SpanMoved reports whether the rows in the job's span are at other positions in one version of a table than in
// another. Files never change, so rows that have not moved are the same rows.
func (c *Circuit) SpanMoved(before, after zset.Table) bool {
	within, p := c.span()
	if versioned, ok := after.(zset.Versioned); ok && !p.None {
		same, err := versioned.SameFiles(c.Ctx, before, c.Filter(p, c.Plan.Output, c.Plan.ResultNames(), rel.InTable))
		if !c.Check(err) || same {
			return false
		}
	}
	var positions [2]sq.SQL
	var sizes [2]int64
	for i, stored := range []zset.Table{before, after} {
		if located, size := target.New(c.Workspace, stored, nil, 0).Locate(p, p.Columns()); size > 0 {
			query := sq.Select{List: target.PositionColumns(), From: located, Where: []sq.SQL{within}}
			positions[i], sizes[i] = c.Store(query.SQL())
		}
	}
	gone := sq.F("(FROM %s EXCEPT FROM %s)", positions[0], positions[1])
	return sizes[0] != sizes[1] || sizes[0] > 0 && c.Exists(gone)
}
