package refresh

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refresher/refresher/lake"
)

const maxAttempts = 5

// refreshUntilSettled deals with lost races. A lost commit is never replayed:
// either the winner has done the work, or the refresh starts again from the new
// head.
func (r *run) refreshUntilSettled(ctx context.Context, t *target, report *Report) error {
	for range maxAttempts {
		base := t.pointer()
		if err := r.refresh(ctx, t, report); !errors.Is(err, lake.ErrConflict) {
			return err
		}
		report.RowsInserted, report.RowsDeleted, report.Recomputed = 0, 0, []string{}
		if err := r.load(ctx, t); err != nil {
			return err
		}
		if t.table == nil || t.pointer() == base {
			// The winner was upkeep or another engine, so the change is still pending.
			continue
		}
		// The winner may have read newer snapshots than this run pinned, so
		// another attempt could move the table backwards.
		if r.backfill[t] {
			return errOvertaken
		}
		report.Action, report.Reason = NoChange, "another run refreshed it first"
		t.dataTime = time.Time{}
		if t.record != nil {
			t.dataTime = t.record.DataTime
		}
		return nil
	}
	return fmt.Errorf("other writers changed the table during each of %d attempts; the next run tries again", maxAttempts)
}

var errOvertaken = errors.New("another run refreshed the table first, so the backfill was not applied; repeat it")
