package shards

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/refresher/refresher/cmd/refresher/internal/claims"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/lake"
	"github.com/refresher/refresher/state"
)

// slowness is how many times as long as the slowest finished shard another may take, before it is overtaken.
const slowness = 2

// Task is a shard of a table's rows or, after a build, of one of the indexes that the first shard asked for. Where
// those have an exchange, there is first a task for each piece of the sources.
type Task struct {
	// Shard has the number of the piece if IsPiece is set.
	delta.Shard
	IsPiece bool
	// Index counts from 1. It is 0 for the table's rows.
	Index int
	// Metadata, for an index, is that of the first shard.
	Metadata delta.Metadata
	// Pieces, for a shard, has the outcomes of its exchange.
	Pieces []*Outcome
	// work starts the names of all the tasks of a division.
	work string
}

func (t Task) name() string {
	if t.IsPiece {
		return fmt.Sprintf("%s-piece-%d", t.work, t.Number)
	}
	return fmt.Sprintf("%s-%d", t.work, t.Number)
}

// indexTask stands for the tasks of one of the first shard's indexes. Two processes that both finish that shard may
// plan the index differently, and parts of two plans would lose or repeat rows. So the plan is in the tasks' names.
func indexTask(first *Outcome, i int) Task {
	plan, _ := json.Marshal([]any{first.Metadata, first.Indexes[i]}) // They were decoded from JSON.
	return Task{
		Shard: delta.Shard{Division: first.Indexes[i]}, Index: i + 1, Metadata: first.Metadata,
		work: fmt.Sprintf("%d-%s", i+1, project.Digest(string(plan))[:16]),
	}
}

// Outcome is what a task wrote. Its JSON is a stored format.
type Outcome struct {
	Inserted int64      `json:"inserted,omitempty"`
	Deleted  int64      `json:"deleted,omitempty"`
	Files    lake.Part  `json:"files,omitempty"`
	State    state.Part `json:"state,omitzero"`
	// Deletes has the positions of the rows to delete, as runs in the split's folder.
	Deletes state.Part `json:"deletes,omitzero"`
	// Exchanged is what a piece has stored for the shards, also as runs in the split's folder.
	Exchanged state.Part `json:"exchanged,omitzero"`
	// Passed, if set, is the digest of the expectations that the shard's rows are known to meet.
	Passed     string   `json:"passed,omitempty"`
	Recomputed []string `json:"recomputed,omitempty"`
	RowsRead   int64    `json:"rows_read"`
	DurationMS int64    `json:"duration_ms"`

	// Metadata and Indexes, the divisions of those that it wants, are the first shard's to give.
	Metadata delta.Metadata   `json:"metadata,omitempty"`
	Indexes  []delta.Division `json:"indexes,omitempty"`

	// Failure is set if another try would fail too.
	Failure *Failure `json:"failure,omitempty"`
}

// Outcomes has one for each task that is done.
type Outcomes struct {
	// Rows is by shard, and Indexes by index and then shard. The gaps are nil.
	Rows    []*Outcome
	Indexes [][]*Outcome
	// Pieces is for the exchange of the table's rows.
	Pieces []*Outcome
	// Own counts the tasks that this process did.
	Own int
}

// Work takes tasks of a split, one at a time, until all are done or one of the table's rows has failed. If ctx
// ends or do fails, that task is left to others. The outcomes so far come with an error too.
func (c *Crew) Work(ctx context.Context, s *Split, do func(context.Context, Task) (*Outcome, error)) (Outcomes, error) {
	board := c.board.OpenParts(ctx, s.In("claims"))
	defer board.Close()
	group, ctx := errgroup.WithContext(ctx)
	w := &worker{board: board, lease: c.Lease, do: do, idle: BeginIdle(ctx)}
	defer w.idle.End()
	all := Outcomes{Rows: make([]*Outcome, s.Division.Shards)}
	startIndexes := func(first *Outcome) {
		for i, division := range first.Indexes {
			parts := make([]*Outcome, division.Shards)
			all.Indexes = append(all.Indexes, parts)
			group.Go(func() error { return w.index(ctx, indexTask(first, i), parts) })
		}
	}
	group.Go(func() (err error) {
		task := Task{Shard: delta.Shard{Division: s.Division}, work: "0"}
		if all.Pieces, err = w.exchange(ctx, task); err != nil {
			return err
		}
		task.Pieces = all.Pieces
		return w.each(ctx, task, all.Rows, startIndexes)
	})
	err := group.Wait()
	all.Own = w.own
	return all, err
}

// each gets the outcomes of the tasks that differ from one only in their number, and calls done with the first's.
// It ends at a failure, which it returns.
func (w *worker) each(ctx context.Context, task Task, outcomes []*Outcome, done func(first *Outcome)) error {
	group, ctx := errgroup.WithContext(ctx)
	for n := range outcomes {
		group.Go(func() error {
			own := task
			own.Number = n
			outcome, err := w.outcome(ctx, own)
			switch outcomes[n] = outcome; {
			case err != nil:
				return err
			case outcome.Failure != nil:
				return outcome.Failure
			case n == 0 && done != nil:
				done(outcome)
			}
			return nil
		})
	}
	return group.Wait()
}

// exchange gets the outcomes of the pieces that the shards of a task's division need, if any.
func (w *worker) exchange(ctx context.Context, task Task) (pieces []*Outcome, err error) {
	if len(task.Exchanged) > 0 {
		task.IsPiece, pieces = true, make([]*Outcome, task.Shards)
	}
	return pieces, w.each(ctx, task, pieces, nil)
}

// index gets the outcomes of an index's shards. A failure leaves gaps, and costs only the index.
func (w *worker) index(ctx context.Context, task Task, outcomes []*Outcome) (err error) {
	if task.Pieces, err = w.exchange(ctx, task); err == nil {
		err = w.each(ctx, task, outcomes, nil)
	}
	if _, failed := errors.AsType[*Failure](err); failed {
		return nil
	}
	return err
}

type worker struct {
	board *claims.Board
	lease time.Duration
	do    func(context.Context, Task) (*Outcome, error)
	idle  *Idle
	// own is guarded by the board, which lets a process do one task at a time.
	own int
}

var errOvertaken = errors.New("another process finished the shard first")

// outcome gets a task's from this process or another, whichever is first.
func (w *worker) outcome(ctx context.Context, task Task) (*Outcome, error) {
	try, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	data, err := w.board.Do(try, task.name(), func() (data []byte) {
		w.idle.Work(ctx, func() {
			var err error
			if data, err = w.race(try, task); err != nil {
				stop(err)
			}
		})
		return data
	})
	if cause := context.Cause(try); errors.Is(cause, errOvertaken) {
		data, err = w.board.Result(ctx, task.name())
	} else if cause != nil {
		err = cause
	}
	if err != nil {
		return nil, err
	}
	outcome := new(Outcome)
	if err := json.Unmarshal(data, outcome); err != nil {
		return &Outcome{Failure: &Failure{Kind: gone, Message: "the record of a shard is damaged"}}, nil
	}
	w.board.Overtake(max(slowness*time.Duration(outcome.DurationMS)*time.Millisecond, w.lease))
	return outcome, nil
}

// race does a task, and gives up if another process finishes it.
func (w *worker) race(ctx context.Context, task Task) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		if w.board.Await(ctx, func(done string) bool { return done == task.name() }) != "" {
			stop(errOvertaken)
		}
	})
	started := time.Now()
	outcome, err := w.do(ctx, task)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if failure := lasting(err); failure != nil {
		outcome = &Outcome{Failure: failure}
	} else if err != nil {
		return nil, err
	}
	outcome.DurationMS = time.Since(started).Milliseconds()
	w.own++
	return json.Marshal(outcome)
}
