package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/status"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/wait"
	"github.com/refresher/refresher/lake"
)

// maxRaces bounds the commits that may be lost to upkeep or to other engines.
const maxRaces = 5

// ErrOvertaken tells a backfill to load, pin and try again.
var ErrOvertaken = errors.New("other runs kept refreshing the table first, so the backfill was not applied; " +
	"repeat it with a smaller --chunk, or while the table is suspended")

// ErrTimeout begins the error of a refresh that took too long.
var ErrTimeout = errors.New("the refresh passed its timeout")

// Refresh brings a table up to date, tidies it, and fills in the report. It returns the table's head as it
// then is, also with an error.
func (r *Refresher) Refresh(ctx context.Context, request Request, report *Report) (project.Head, error) {
	t := request.Table
	if t.Timeout == 0 || request.ofBackfill() {
		return r.refreshUntilSettled(ctx, request, report)
	}
	limited, cancel := wait.WithTimeout(ctx, t.Timeout)
	defer cancel()
	head, err := r.refreshUntilSettled(limited, request, report)
	if err != nil && limited.Err() != nil && ctx.Err() == nil && !errors.Is(err, lake.ErrUnknownOutcome) {
		err = fmt.Errorf("%w of %s; raise it at %s, or catch up with: refresher backfill %s",
			ErrTimeout, config.FormatDuration(t.Timeout), t.KeyAt("timeout"), status.ShellWord(t.Name.String()))
	}
	return head, err
}

// refreshUntilSettled deals with lost races. A lost commit is never replayed: either the winner has done
// the work, or the refresh starts again from the new head.
func (r *Refresher) refreshUntilSettled(ctx context.Context, request Request, report *Report) (project.Head, error) {
	copied, overtaken, err := r.ownCopy(ctx, request.Table)
	if request.Table = copied; err != nil {
		return copied.Head, err
	} else if overtaken {
		return copied.Head, Yield(copied, request, report)
	}
	for range maxRaces {
		t := request.Table
		head, failure := r.refresh(ctx, request, report)
		if failure == nil && report.behind {
			request.Table = t.WithHead(r.settle(ctx, request, head, report))
			return r.catchUp(ctx, request, report)
		}
		if failure == nil {
			return r.settle(ctx, request, head, report), nil
		}
		// A run that is far behind finds the table's old files expired before it gets to commit.
		conflict := errors.Is(failure, lake.ErrConflict)
		if !conflict && (!errors.Is(failure, store.ErrNotFound) || errors.Is(failure, lake.ErrUnknownOutcome)) {
			return t.Head, failure
		}
		report.forgetAttempt()
		latest, err := r.Project.ReloadTable(ctx, t)
		switch {
		case err != nil:
			return t.Head, err
		case !conflict && location(latest.Head) == location(t.Head):
			return t.Head, failure
		case latest.Stored != nil && latest.Pointer() != t.Pointer() && !r.Trails(ctx, latest, request):
			return latest.Head, Yield(latest, request, report)
		}
		// The winner was upkeep, another engine or older work, so the change is still pending.
		request.Table = latest
	}
	return request.Table.Head, fmt.Errorf("other writers changed the table during each of %d attempts; "+
		"the next run tries again", maxRaces)
}

func location(head project.Head) string {
	if head.Base() == nil {
		return ""
	}
	return head.Base().MetadataLocation()
}

// settle follows a refresh that succeeded. If that made a commit, it does the upkeep that is due, and
// has the table's readers see the commit.
func (r *Refresher) settle(ctx context.Context, request Request, head project.Head, report *Report) project.Head {
	if report.Action == NoChange || !r.DryRun && report.Action != Skipped {
		report.DataTime = new(cmp.Or(report.asOf, request.DataTime))
	}
	if head.Pointer() == request.Table.Pointer() {
		return head
	}
	t, log := request.Table.WithHead(head), r.Project.Log
	if r.Preview != nil {
		return head // Upkeep changes no row, and might delete what another preview of the table is to read.
	}
	if report.Fallback != "" {
		log.Warn("the table was computed anew",
			"table", report.Table, "fallback", report.Fallback, "reason", report.Reason)
	}
	if request.Table.MayExposeValues() {
		if _, err := purgeState(ctx, r.Project, t); err != nil {
			log.Warn("old state with the values of variables is left; refresher maintain deletes it",
				"table", report.Table, "error", err)
		}
	}
	// The refresh has succeeded whatever happens here, and what is left undone stays due.
	var err error
	if more := request.CatchUp || request.Backfill != nil && request.Backfill.More; !more {
		t.Stored, _, err = Upkeep(ctx, r.Project, t, false)
	}
	if err != nil && !errors.Is(err, lake.ErrConflict) {
		log.Warn("upkeep failed, and will be tried again after the next refresh", "table", report.Table, "error", err)
	}
	r.Project.Heads.Remember(t.Table, t.Head)
	r.Pins.Keep(t)
	return t.Head
}

// Yield accepts another run's refresh of a table. That run may have pinned newer snapshots than this one,
// so a further attempt could move the table backwards.
func Yield(t *project.Table, request Request, report *Report) error {
	if request.ofBackfill() {
		return ErrOvertaken
	}
	report.Action, report.Reason = NoChange, "another run refreshed it first"
	if t.Record != nil {
		report.DataTime = &t.Record.DataTime
	}
	return nil
}
