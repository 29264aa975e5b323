package refresh

import (
	"fmt"
	"strings"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/expect"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/planner"
)

// Action is what a run did to a table.
type Action string

// The actions.
const (
	Initial     Action = "initial"
	Incremental Action = "incremental"
	Full        Action = "full"
	NoChange    Action = "no_change"
	NotDue      Action = "not_due"
	Skipped     Action = "skipped"
	Failed      Action = "failed"
)

// Evaluated reports whether the action is that of a refresh which computed a change, and committed it.
func (a Action) Evaluated() bool { return a == Initial || a == Incremental || a == Full }

// Report is the outcome of one refresh. Its JSON is the output of run --json.
type Report struct {
	Table  string `json:"table"`
	Action Action `json:"action"`
	Reason string `json:"reason"`
	// Fallback is "" unless something went wrong that forced a full refresh.
	Fallback journal.Fallback `json:"fallback,omitempty"`
	// Recomputed lists the operators that recomputed all their input.
	Recomputed   []string `json:"recomputed"`
	RowsInserted int64    `json:"rows_inserted"`
	RowsDeleted  int64    `json:"rows_deleted"`
	// RowsRead counts the rows examined in sources, state and the table itself.
	RowsRead     int64 `json:"rows_read"`
	BytesRead    int64 `json:"bytes_read"`
	BytesWritten int64 `json:"bytes_written"`
	Requests     int64 `json:"requests"`
	// DurationMS leaves out WaitedMS, the time spent waiting for other tables.
	DurationMS int64 `json:"duration_ms"`
	WaitedMS   int64 `json:"waited_ms"`
	// DataTime is nil if the table was never built.
	DataTime *time.Time `json:"data_time"`
	// IndependentDataTime is that of the oldest independent table that it rests on, if there is any.
	IndependentDataTime *time.Time `json:"independent_data_time,omitempty"`
	// SnapshotID is the table's snapshot after the refresh and its upkeep. It is nil if the table was never built.
	SnapshotID *int64 `json:"snapshot_id,string"`
	// Cost has the estimates that a refresh chose by.
	Cost *planner.Cost `json:"estimated_cost,omitempty"`
	// Violations are the expectations that the change was committed in spite of.
	Violations []journal.Violation `json:"violations,omitempty"`
	// Edit is set if the plan, or a column that it uses, is another than that of the last commit.
	Edit *Edit `json:"edit,omitempty"`
	// Chunk is the part of a range backfill that the report is about.
	Chunk *Chunk `json:"chunk,omitempty"`
	// Shards is set if the processes of a job shared the refresh.
	Shards *Shards `json:"shards,omitempty"`

	// SourceRows estimates the size of the tables that the query reads.
	SourceRows int64 `json:"-"`
	// Warnings describes each of the Violations, with some of its rows.
	Warnings []string `json:"-"`
	// Err is the cause of a failure.
	Err error `json:"-"`

	// behind is set if the commit was of an earlier job's snapshots. asOf, if set, is the commit's data time.
	behind bool
	asOf   time.Time
}

// Chunk is a part of the range of a backfill.
type Chunk struct {
	// Number counts from 1 to Of.
	Number   int    `json:"number"`
	Of       int    `json:"of"`
	Column   string `json:"column"`
	From     string `json:"from"`
	To       string `json:"to"`
	TimeZone string `json:"timezone"`
}

func (r *Report) describe(s strategy, dryRun bool) {
	r.Action, r.Reason, r.Fallback, r.Cost = Full, s.reason, s.fallback, s.cost
	switch {
	case s.withheld:
		r.Action = Skipped
	case s.first:
		r.Action = Initial
	case s.kind == incremental, s.kind == carry && !s.readsWhole:
		r.Action = Incremental
	case !s.kind.evaluates():
		r.Action = NoChange
	}
	if s.cost != nil && (dryRun || s.cost.Incremental > s.cost.Full) {
		r.Reason += fmt.Sprintf("; estimated cost: incremental %d, full %d", s.cost.Incremental, s.cost.Full)
	}
	switch stamp := s.clock.time.Format(time.RFC3339); {
	case s.clock.held:
		r.Reason += fmt.Sprintf(" (the clock stays at %s, the time of the last refresh)", stamp)
	case s.clock.corrected:
		r.Reason += fmt.Sprintf(" (the table's clock was in the future, and is set back to %s)", stamp)
	}
}

func (r *Report) measure(change *delta.Result, sources []zset.Source) {
	r.RowsInserted, r.RowsDeleted = change.Inserted, change.Deleted
	r.Recomputed, r.SourceRows = append([]string{}, change.Recomputed...), 0
	for _, source := range sources {
		r.SourceRows += source.Size()
	}
}

func (r *Report) warn(v expect.Violation) {
	r.Violations = append(r.Violations, journal.Violation{Expectation: v.Name, Count: v.Count})
	r.Warnings = append(r.Warnings, strings.Join(append([]string{"expect " + v.Problem}, v.Samples...), "\n  "))
}

// forgetAttempt takes back what an attempt that did not commit had reported.
func (r *Report) forgetAttempt() {
	r.RowsInserted, r.RowsDeleted, r.Recomputed, r.Fallback = 0, 0, []string{}, ""
	r.forgetViolations()
}

func (r *Report) forgetViolations() { r.Violations, r.Warnings = nil, nil }

// Fail turns the report into one of a failure.
func (r *Report) Fail(err error) {
	r.forgetAttempt()
	r.Action, r.Reason, r.Err, r.DataTime = Failed, err.Error(), err, nil
}
