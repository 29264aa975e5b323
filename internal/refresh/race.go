package refresh

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake"
)

const maxAttempts = 5

// refreshUntilSettled deals with lost races. A lost commit is never replayed:
// either the winner has done the work, or the refresh starts again from the new
// head.
func (r *run) refreshUntilSettled(ctx context.Context, t *target, report *Report) error {
	for range maxAttempts {
		base := t.head
		failure := r.refresh(ctx, t, report)
		// A run that is far behind finds the table's old files expired before it
		// gets to commit.
		conflict := errors.Is(failure, lake.ErrConflict)
		if !conflict && (!errors.Is(failure, store.ErrNotFound) || errors.Is(failure, lake.ErrUnknownOutcome)) {
			return failure
		}
		report.RowsInserted, report.RowsDeleted, report.Recomputed = 0, 0, []string{}
		if err := r.load(ctx, t); err != nil {
			return err
		}
		if !conflict && t.location() == base.location() {
			return failure
		}
		if t.table == nil || t.pointer() == base.pointer() {
			// The winner was upkeep or another engine, so the change is still pending.
			continue
		}
		return r.yield(t, report)
	}
	return fmt.Errorf("other writers changed the table during each of %d attempts; the next run tries again", maxAttempts)
}

// yield accepts another run's refresh. That run may have pinned newer snapshots
// than this one, so a further attempt could move the table backwards.
func (r *run) yield(t *target, report *Report) error {
	if r.backfill[t] {
		return errors.New("another run refreshed the table first, so the backfill was not applied; repeat it")
	}
	report.Action, report.Reason = NoChange, "another run refreshed it first"
	t.dataTime = time.Time{}
	if t.record != nil {
		t.dataTime = t.record.DataTime
	}
	return nil
}
