package delta

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/internal/circuit"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
)

// Division says which keys each shard of a split has. Its JSON is a stored format.
type Division struct {
	Split  ir.Split `json:"split"`
	Shards int      `json:"shards"`
	// Bounds has, as text, the least key of each shard but the first. Without them the keys go by hash.
	Bounds []string `json:"bounds,omitempty"`
	// Exchanged has the nodes whose rows the shards get from an exchange. Their sources are first read in as many
	// pieces as there are shards. Only a Rebuild, or the build of an index, may have any.
	Exchanged []int `json:"exchanged,omitempty"`
}

// Shard is one part of a Rebuild or an Incremental refresh. The changes of all the shards of a Division, and the
// runs that they add to the same state, add up to those of the whole. The first one's Metadata stands for all.
//
// The plan must have a Split for the work, and the refresh no span to Replace.
type Shard struct {
	Division
	// Number counts from 0.
	Number int
}

func (s *Shard) inCircuit() *circuit.Shard {
	if s == nil {
		return nil
	}
	return &circuit.Shard{Split: s.Split, Number: s.Number, Count: s.Shards, Bounds: s.Bounds, Exchanged: s.Exchanged}
}

// fitToShard prepares a circuit for the job's shard, if it has one.
func (job Refresh) fitToShard(c *circuit.Circuit) {
	if job.Shard != nil && job.Strategy == Incremental {
		c.Job.State, c.Thresholds = unmerged{job.State}, c.Thresholds.WithoutNewIndexes()
	}
}

// unmerged is a state whose runs stay as they are. They hold the rows of all shards, so none may take them.
type unmerged struct{ zset.State }

func (unmerged) Take(context.Context, string, int64) (array.RecordReader, error) { return nil, nil }

// IndexSplits lists the indexes that the first shard of a Rebuild wants, each as the way to split its own build.
func (m Metadata) IndexSplits() []ir.Split {
	decoded, _ := m.decode()
	return decoded.IndexSplits()
}

// WithIndexes marks some of the IndexSplits as built.
func (m Metadata) WithIndexes(built []int) (Metadata, error) {
	decoded, err := m.decode()
	if err != nil {
		return nil, err
	}
	decoded.MarkBuilt(built)
	return json.Marshal(decoded)
}

// BuildIndex writes a shard of one of the IndexSplits of the job's Metadata. Of the rest of the job it uses
// the Plan, the Sources, the State and the Exchange.
func (e *Engine) BuildIndex(ctx context.Context, job Refresh, index int) error {
	wanted, err := job.Metadata.decode()
	if err != nil {
		return err
	}
	return e.apart(ctx, job, func(c *circuit.Circuit) { c.WriteIndex(wanted, index) })
}

// apart does work that reads a job's sources, and changes no table.
func (e *Engine) apart(ctx context.Context, job Refresh, work func(*circuit.Circuit)) error {
	_, total := job.sizes()
	w := e.pool.Admit(ctx, job.Plan.Tree(), total, total)
	defer w.Close()
	if work(e.newCircuit(w, job)); w.RetryWithoutBulk() {
		work(e.newCircuit(w, job))
	}
	return w.Err
}
