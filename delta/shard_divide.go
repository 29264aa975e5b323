package delta

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/planner"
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
}

// Balance is what a sample shows of a Division.
type Balance struct {
	// Largest is the share of the rows that the largest shard has, and Due that of each if all were even.
	Largest, Due float64
	// Clustered is set if the source's files prune by the shards' ranges.
	Clustered bool
}

// Divide chooses the keys of up to so many shards, from a sample of each of the plan's inputs. Keys go by
// ranges where their type has an order that files prune by, even if the source's files do not: the files and
// runs that the shards write then do not overlap, and a lookup costs what it does after one process.
func (e *Engine) Divide(
	ctx context.Context, plan *planner.Plan, split ir.Split, samples []Sample, shards int,
) (Division, Balance, error) {
	w := e.pool.Begin(ctx, plan.Tree())
	defer w.Close()
	d, due := Division{Split: split, Shards: shards}, 1/float64(shards)
	cut := largestCut(w.Plan, split, samples)
	key, keys := split.Keys[cut], sampleKeys(w, split, cut, samples)
	if errors.Is(w.Err, ErrEvaluation) || w.Err == nil && keys.IsEmpty() {
		return d, Balance{Largest: due, Due: due}, nil // If the query fails, the refresh says so.
	}
	if of := w.Plan.Type(key); ir.Prunable(of) || of.IsInteger() {
		d.Bounds = quantiles(w, keys, key, shards)
	}
	if len(d.Bounds) > 0 {
		d.Shards = len(d.Bounds) + 1
	}
	balance := measure(w, d, keys, key)
	balance.Due = due
	return d, balance, w.Err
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

// quantiles are distinct, and ascend as they are read back from text.
func quantiles(w *rel.Workspace, keys rel.Set, key ir.ID, shards int) (bounds []string) {
	tile := sq.F("ntile(%s) OVER (ORDER BY %s NULLS FIRST) AS tile", sq.Int(shards), key.SQL())
	tiles := sq.Select{List: []sq.SQL{key.SQL(), tile}, From: keys.Query}
	least := sq.Select{
		List: []sq.SQL{sq.As(sq.Cast("min("+key.SQL()+")", sq.Varchar), "bound")}, From: tiles.SQL(),
		Where: []sq.SQL{"tile > 1", key.SQL() + " IS NOT NULL"}, GroupBy: []sq.SQL{"tile"},
	}
	value := sq.F("TRY_CAST(bound AS %s)", sq.SQL(w.Plan.Type(key)))
	w.EachRow(sq.Select{
		List: []sq.SQL{"min(bound)"}, From: least.SQL(),
		Where:   []sq.SQL{value + " IS NOT NULL", "NOT contains(bound, chr(0))"}, // which no constant can hold
		GroupBy: []sq.SQL{value}, OrderBy: []sq.SQL{value},
	}.SQL(), func(values []*string) error {
		bounds = append(bounds, *values[0])
		return nil
	})
	return bounds
}

func measure(w *rel.Workspace, d Division, keys rel.Set, key ir.ID) Balance {
	shardOf := sq.Cast((&Shard{Division: d}).inCircuit().NumberOf(key, w.Plan.Type(key)), sq.Varchar)
	rows, last := map[string]int64{}, ""
	var largest, crossings int64
	w.EachRow(sq.Select{List: []sq.SQL{shardOf}, From: keys.Query}.SQL(), func(values []*string) error {
		if *values[0] != last {
			crossings++
		}
		last = *values[0]
		rows[last]++
		largest = max(largest, rows[last])
		return nil
	})
	// Where files prune, neighbouring rows are nearly always in one shard.
	clustered := len(d.Bounds) > 0 && crossings <= int64(d.Shards)+keys.Size/32
	return Balance{Largest: float64(largest) / float64(max(keys.Size, 1)), Clustered: clustered}
}
