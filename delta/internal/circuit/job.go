package circuit

import (
	"errors"
	"time"

	"github.com/refresher/refresher/delta/internal/target"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/planner"
)

// Job is what a circuit reads, and what is asked of it. delta.Refresh describes the fields.
type Job struct {
	Sources       []zset.Source
	SourceIndexes zset.SourceIndexes
	State         zset.State
	Exchange      zset.State
	Target        zset.Table
	Former        zset.Table
	Kept          target.Kept
	SortBy        []string
	Replace       *Span
	Shard         *Shard
	FreezeUpdated bool
	MostChanged   int64
	Now, Previous time.Time
}

// Thresholds are converted from delta.Thresholds, which describes the fields.
type Thresholds struct {
	ParallelRows, FindByKeyRows                                int64
	RowsPerKey, IndexBuildCost, IndexRows, IndexKeys, FactRows int64
	SmallJoinRows, QuantileMargin, RecursionLevels, TailRows   int64
}

// Metadata is what one refresh tells the next, besides its arrangements. Its JSON is a stored format.
type Metadata struct {
	Indexes []*index `json:"indexes,omitempty"`
	NoState bool     `json:"dropped,omitempty"`
	// WinnersInTable is set if the table is the arrangement of its last operator.
	WinnersInTable bool           `json:"winners_in_table,omitempty"`
	Last           planner.Effort `json:"last,omitzero"`
	// OtherTies is set if a top-k has winners from before an edit, which broke ties in another order.
	OtherTies bool `json:"other_ties,omitempty"`
}

// The failures of a circuit that another strategy cures. Package delta describes them.
var (
	ErrTooMuchChanged = errors.New("too many rows changed")
	ErrThawed         = errors.New("frozen rows may have thawed")
)
