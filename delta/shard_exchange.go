package delta

import (
	"context"
	"slices"

	"github.com/refresher/refresher/delta/internal/circuit"
	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/internal/ir"
)

// scattered lists the nodes that a Division has best Exchanged: those over a source whose files do not prune by the
// key, unless all the shards' scans of it would together read less than one of the largest source.
func scattered(w *rel.Workspace, d Division, samples []Sample) (nodes []int) {
	largest := sampleUnder(w.Plan, largestCut(w.Plan, d.Split, samples), samples).Of
	for _, cut := range d.Split.Cuts {
		n := exchangedFor(w.Plan, d.Split, cut)
		if n == nil || samples[ir.Sorted(n)[0].Op.(*ir.Scan).Source].Of*int64(d.Shards) < largest {
			continue
		}
		if !measure(w, d, cut, sampleKeys(w, d.Split, cut, samples), samples).clustered {
			nodes = append(nodes, n.Index)
		}
	}
	return nodes
}

// exchangedFor is the node whose rows an exchange would have for a cut, or nil. That is the filter over a scan if
// there is one, since it may prune most files.
func exchangedFor(plan *ir.Plan, split ir.Split, cut int) *ir.Node {
	n := plan.Nodes[cut]
	readers := slices.DeleteFunc(slices.Clone(plan.Nodes), func(r *ir.Node) bool { return !slices.Contains(r.Inputs, n) })
	if ir.Is[*ir.Scan](n) && len(readers) == 1 && ir.Is[*ir.Filter](readers[0]) && split.Keys[readers[0].Index] != 0 {
		n = readers[0]
	}
	if ir.OverScan(n) == nil || plan.HasPrivate(n.Out) {
		return nil
	}
	return n
}

// Exchange adds one piece of the sources to the job's Exchange, for all the shards of its Division. The job's
// Sources are those pieces. Of the rest of it, this uses the Plan and Now.
func (e *Engine) Exchange(ctx context.Context, job Refresh) error {
	shards := job.Shard.inCircuit()
	job.Shard = nil
	return e.apart(ctx, job, func(c *circuit.Circuit) { c.WriteExchange(shards) })
}
