package shards

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/claims"
)

// Limits decide how work is shared, never its rows. A zero field has its default. Tests lower them.
type Limits struct {
	// SplitRows is the size of the smallest work that is split.
	SplitRows int64
	// LeastRows is that of the smallest shard. Work is cut into more shards than there are processes to stay
	// below MostRows, which is what a crash can lose, and what a process that comes late cannot help with.
	LeastRows, MostRows int64
	// ExchangeShards is the number of shards from which an exchange costs less than their scans of the source.
	ExchangeShards int
	// Lease is how long a process may be silent before its work is taken over.
	Lease time.Duration
}

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits {
	return Limits{
		SplitRows: cmp.Or(l.SplitRows, 1_000_000), LeastRows: cmp.Or(l.LeastRows, 100_000),
		MostRows: cmp.Or(l.MostRows, 16_000_000), ExchangeShards: cmp.Or(l.ExchangeShards, 32),
		Lease: cmp.Or(l.Lease, 15*time.Second),
	}
}

const (
	// mostShards keeps the outcomes, which every process reads, and the runs of an arrangement few.
	mostShards = 512
	// Where each shard scans all of a source, a process gets no more than this.
	mostScatteredShards = 4
	// The first process waits for the others about a hundredth of the time that the work would take it alone.
	// For the second one it waits longer.
	waitPerRow, lonelyWaitPerRow = 20 * time.Nanosecond, 100 * time.Nanosecond
	// Pods may start minutes apart. One that is still alone leaves shards for so many, itself included.
	expectedProcesses = 4
	// A wait is at least a part in leastWait of the lease.
	leastWait = 60

	podPrefix = "pod-"
)

// Crew is the processes of one job, as one of them sees them. It is safe for concurrent use.
type Crew struct {
	Limits
	board  *claims.Board
	joined time.Time
}

// Join tells the job's other processes of this one. If that fails, it can still take shards.
func Join(ctx context.Context, board *claims.Board, limits Limits) *Crew {
	_ = board.Post(ctx, podPrefix+rand.Text(), nil)
	return &Crew{limits.WithDefaults(), board, time.Now()}
}

// Size is the number of processes to plan for: those that have joined, once they have had time to start on work of
// so many rows.
func (c *Crew) Size(ctx context.Context, rows int64) (processes int) {
	isPod := func(task string) bool { return strings.HasPrefix(task, podPrefix) }
	// A job is taken to be whole once none has joined for a step.
	for before := -1; ctx.Err() == nil; before = processes {
		perRow := waitPerRow
		if processes = c.board.Count(ctx, isPod); processes <= 1 {
			perRow = lonelyWaitPerRow
		}
		if processes == before && time.Since(c.joined) >= min(time.Duration(rows)*perRow, c.Lease) {
			break
		}
		select {
		case <-time.After(c.Lease / leastWait):
		case <-ctx.Done():
		}
	}
	if processes <= 1 {
		return int(min(max(rows/c.SplitRows, 1), expectedProcesses))
	}
	return processes
}

// Shards is how many to cut some rows into: many if each reads only its own rows, and few if each scans them all.
// Each process gets the same number.
func (l Limits) Shards(rows int64, processes int) (few, many int) {
	each := min((rows-1)/(l.MostRows*int64(processes))+1, int64(max(mostShards/processes, 1)))
	total := func(each int64) int { return int(max(min(each*int64(processes), rows/l.LeastRows, mostShards), 1)) }
	return total(min(each, mostScatteredShards)), total(each)
}

// invitation starts the name of each invitation to a table, which is given by the name of its task.
func invitation(table string) string { return table + "-split-" }

// Invite asks the other processes to take shards of a table's split. If that fails, this one does them all.
func (c *Crew) Invite(ctx context.Context, table string, s *Split) {
	_ = c.board.Post(ctx, invitation(table)+s.ID, []byte(s.location))
}

// Invitations calls accept with the location of each split that it is invited to for a table, until ctx ends.
func (c *Crew) Invitations(ctx context.Context, table string, accept func(location string)) {
	seen := map[string]bool{}
	for {
		task := c.board.Await(ctx, func(task string) bool {
			return !seen[task] && strings.HasPrefix(task, invitation(table))
		})
		if task == "" {
			return
		}
		seen[task] = true
		if location, err := c.board.Result(ctx, task); err == nil {
			accept(string(location))
		}
	}
}
