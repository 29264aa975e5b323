package delta

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
)

// sampleRows is about the most rows that bounds are chosen from.
const sampleRows = 16 << 10

// Sample is some rows of a source, which stand for all that a refresh starts from.
type Sample struct {
	// Of is the number of rows that they stand for.
	Of int64
	// Rows streams some columns, in the order of the source's files. It may give any number of the rows.
	Rows func(ctx context.Context, columns []string) (array.RecordReader, error)
	// Weighted is set if a column of weights follows, as in a source's change.
	Weighted bool
	// InFiles, if set, counts the rows of the files that a filter does not prune.
	InFiles func(ctx context.Context, where zset.Filter) (int64, error)
}

// sampleUnder is that of the source whose rows reach a cut. It is empty unless each row gives at most one key.
func sampleUnder(plan *ir.Plan, cut int, samples []Sample) Sample {
	nodes := ir.OverScan(plan.Nodes[cut])
	if nodes == nil || slices.ContainsFunc(nodes, ir.Is[*ir.Unnest]) {
		return Sample{}
	}
	return samples[nodes[0].Op.(*ir.Scan).Source]
}

// largestCut is the one whose sample stands for the most rows.
func largestCut(plan *ir.Plan, split ir.Split, samples []Sample) int {
	return slices.MaxFunc(split.Cuts, func(a, b int) int {
		return cmp.Compare(sampleUnder(plan, a, samples).Of, sampleUnder(plan, b, samples).Of)
	})
}

// sampleKeys has the keys of the sample that reach a cut.
func sampleKeys(w *rel.Workspace, split ir.Split, cut int, samples []Sample) rel.Set {
	key, chain, sample := split.Keys[cut], ir.Sorted(w.Plan.Nodes[cut]), sampleUnder(w.Plan, cut, samples)
	if sample.Of == 0 {
		return rel.Set{}
	}
	// A filter on the key itself would leave some ranges empty.
	for _, n := range w.Plan.Nodes {
		if ir.Is[*ir.Filter](n) && n.Inputs[0] == chain[len(chain)-1] {
			chain = append(chain, n)
		}
	}
	query := overSample(w, chain, key, sample)
	if query == "" {
		return rel.Set{}
	}
	return w.Keep(rel.Select(sq.Select{From: query}, []ir.ID{key}, rel.WeightOne))
}

// overSample takes a sample through a scan and the filters and projections over it, as far as a key needs
// them. It returns "" if the sample is empty.
func overSample(w *rel.Workspace, chain []*ir.Node, key ir.ID, sample Sample) sq.SQL {
	needed := []ir.ID{key}
	for _, n := range slices.Backward(chain[1:]) {
		if project, ok := n.Op.(*ir.Project); ok {
			needed = ir.AddNew(needed, ir.Columns(neededDefs(project, needed)...)...)
		} else {
			needed = ir.AddNew(needed, n.Reads()...)
		}
	}
	scan := chain[0].Op.(*ir.Scan)
	var cols []ir.ID
	var fields []string
	for i, id := range scan.Cols {
		if slices.Contains(needed, id) {
			cols, fields = append(cols, id), append(fields, scan.Fields[i])
		}
	}
	open := func() (array.RecordReader, error) { return sample.Rows(w.Ctx, fields) }
	columns := w.Columns(cols)
	if sample.Weighted {
		columns = append(columns, kernel.Column{Name: "w", Type: sq.BigInt})
	}
	query, size := w.Load(open, columns, nil)
	if size == 0 {
		return ""
	}
	if size > 2*sampleRows {
		query = sq.F("(FROM %s USING SAMPLE reservoir(%s ROWS) REPEATABLE (1))", query, sq.Int(sampleRows))
	}
	for _, n := range chain[1:] {
		next := sq.Select{List: []sq.SQL{"*"}, From: query}
		if project, ok := n.Op.(*ir.Project); ok {
			for _, def := range project.Defs {
				if slices.Contains(needed, def.ID) {
					next.List = append(next.List, sq.As(def.Expr.SQL(), def.ID.SQL()))
				}
			}
		} else {
			next.Where = sq.Each(n.Op.Exprs(), (*ir.Expr).SQL)
		}
		query = next.SQL()
	}
	return query
}

func neededDefs(project *ir.Project, needed []ir.ID) (exprs []*ir.Expr) {
	for _, def := range project.Defs {
		if slices.Contains(needed, def.ID) {
			exprs = append(exprs, def.Expr)
		}
	}
	return exprs
}
