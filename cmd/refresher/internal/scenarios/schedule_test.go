package scenarios_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/admin"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/store"
)

// moment reads "03-09 10:00" as a time of 2025, in UTC.
func moment(text string) time.Time {
	return must(time.Parse("2006-01-02 15:04", "2025-"+text))
}

// runAt makes a run on a clock that stands still.
func (w *world) runAt(when, actions string) reports {
	w.Helper()
	w.clock = func() time.Time { return moment(when) }
	return w.run(actions)
}

func (w *world) suspend(table string, suspend bool) {
	w.Helper()
	p := w.open()
	defer p.Close()
	w.check(admin.Suspend(w.Context(), p, []string{table}, suspend, func(admin.Suspension) {}))
}

func TestLagsOverADiamond(t *testing.T) {
	w := newWorld(t)
	w.settings["schedule"] = "*/5 * * * *"
	w.numbers("1")
	w.define("m.left", "select sum(id) as a from s.t", object{"target_lag": "downstream"})
	w.define("m.right", "select sum(id) as b from s.t", object{"target_lag": "1d"})
	w.define("m.both", "select a, b from m.left, m.right", object{"target_lag": "30 minutes"})
	w.runAt("01-01 10:00", "initial initial initial")
	w.numbers("1, 2")

	w.clock = func() time.Time { return moment("01-01 10:20") }
	ctx := before(t.Context(), loads("s/t"), func() { t.Error("a source was pinned, though nothing is due") })
	waiting := w.expect(w.try(ctx, runner.Options{}), "not_due not_due not_due")[2]
	if w.wantChange(waiting, 0, 0, "10:25"); !waiting.DataTime.Equal(moment("01-01 10:00")) {
		t.Errorf("the data time is %s", waiting.DataTime)
	}

	// The source changes after the first side has begun to read it.
	w.clock = func() time.Time { return moment("01-01 10:25") }
	ctx = before(t.Context(), readsData, func() { w.numbers("1, 2, 4") })
	w.expect(w.try(ctx, runner.Options{}), "incremental incremental incremental")
	w.want("from m.both", "3,3")
	w.expect(w.try(t.Context(), runner.Options{Force: true}), "incremental incremental incremental")
	w.want("from m.both", "7,7")
}

func TestIdleSourceCountsAsFresh(t *testing.T) {
	w := newWorld(t)
	w.settings["schedule"] = "*/5 * * * *"
	w.numbers("1")
	w.define("m.copy", "from s.t", object{"target_lag": "30m"})
	w.runAt("01-01 10:00", "initial")
	w.wantNoWrites(func() { w.runAt("01-01 10:25", "no_change") })
	if got := w.runAt("01-01 10:45", "not_due")[0].DataTime; !got.Equal(moment("01-01 10:25")) {
		t.Errorf("the data time is %s", got)
	}
	w.check(os.RemoveAll(w.path("_refresher", "_journal")))
	w.runAt("01-01 10:45", "no_change")
}

func TestMissedTicksTakeOneRefresh(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	w.define("m.copy", "from s.t", object{"schedule": "*/10 * * * *"})
	w.runAt("01-01 10:00", "initial")
	for _, numbers := range []string{"1, 2", "2, 3", "2, 4"} {
		w.numbers(numbers)
	}
	w.wantChange(w.runAt("01-01 10:37", "incremental")[0], 2, 1, "")
	w.runAt("01-01 10:38", "not_due")
	w.runAt("01-01 10:40", "no_change")
	w.want("from m.copy", "2 4")
}

func TestDailyOnDaylightSavingDays(t *testing.T) {
	for _, c := range [][3]string{{"30 2 * * *", "03-09", "10:00"}, {"30 1 * * *", "11-02", "08:30"}} {
		t.Run(c[1], func(t *testing.T) {
			w := newWorld(t)
			w.settings["timezone"] = "America/Los_Angeles"
			w.numbers("1")
			w.define("m.copy", "from s.t", object{"schedule": c[0]})
			w.runAt(c[1]+" 07:00", "initial")
			var refreshed []string
			for halves := 1; halves < 48; halves++ {
				now := moment(c[1] + " 07:00").Add(time.Duration(halves) * 30 * time.Minute)
				if w.try(t.Context(), runner.Options{Now: now})[0].Action != refresh.NotDue {
					refreshed = append(refreshed, now.Format("15:04"))
				}
			}
			if got := strings.Join(refreshed, " "); got != c[2] {
				t.Errorf("it refreshed at %q, UTC", got)
			}
		})
	}
}

func TestEditIsDueAtOnce(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	daily := object{"target_lag": "1d"}
	w.define("m.copy", "select id from s.t", daily)
	w.runAt("01-01 10:00", "initial")
	w.define("m.copy", "select id + 1 as id from s.t", daily)
	w.runAt("01-01 10:01", "full")
	w.define("m.copy", "select id + 1 as id from s.t -- a comment", daily)
	w.runAt("01-01 10:02", "no_change")
	w.runAt("01-01 10:03", "not_due")
	w.want("from m.copy", "2")
}

func TestEditWhileSuspendedEndsABackOff(t *testing.T) {
	w := newWorld(t)
	w.settings["schedule"] = "*/5 * * * *"
	w.set("s.t", "select 'one' as text")
	w.define("m.parsed", "select text::integer as n from s.t")
	for range 3 {
		w.runAt("01-01 10:00", "failed")
	}
	w.suspend("m.parsed", true)
	w.define("m.parsed", "select try_cast(text as integer) as n from s.t")
	w.runAt("01-01 10:01", "skipped")
	w.suspend("m.parsed", false)
	w.runAt("01-01 10:02", "initial")
}

func TestSuspendAndResume(t *testing.T) {
	w := copied(t, "1")
	w.define("m.total", "select sum(id) as total from m.copy")
	w.define("m.other", "select count(*) as n from s.t")
	w.run("no_change initial initial")
	w.suspend("M.COPY", true)
	w.numbers("1, 2")
	all := w.expect(w.try(t.Context(), runner.Options{Force: true}), "skipped skipped incremental")
	if w.wantChange(all[1], 0, 0, "m.copy, which is suspended"); all[0].Err != nil || all[0].DataTime == nil {
		t.Errorf("got %+v", all[0])
	}
	w.want("from m.total, m.other", "1,2")
	w.suspend("m.copy", false)
	w.run("incremental incremental no_change")
	w.wantCurrent()
}

func TestFailingTableBacksOff(t *testing.T) {
	w := newWorld(t)
	w.set("s.t", "select 'one' as text")
	w.define("m.parsed", "select text::integer as n from s.t")
	w.define("m.child", "from m.parsed")
	// With no schedule and no lag, every run tries.
	for minute := range 4 {
		w.runAt(fmt.Sprint("01-01 10:0", minute), "failed skipped")
	}
	w.settings["schedule"] = "* * * * *"
	w.wantChange(w.runAt("01-01 10:06", "skipped skipped")[0], 0, 0, "until 2025-01-01T10:07:00Z, or --force, after 4 failures")
	w.runAt("01-01 10:07", "failed skipped")
	w.expect(w.try(t.Context(), runner.Options{Force: true}), "failed skipped")
	w.runAt("01-01 10:08", "skipped skipped")
	w.define("m.parsed", "select try_cast(text as integer) as n from s.t")
	w.runAt("01-01 10:09", "initial initial")
}

func TestTimeoutFailsOnlyItsTable(t *testing.T) {
	w := copied(t, "1")
	w.define("m.copy", "select id from s.t", object{"timeout": "50ms"})
	w.define("m.other", "select count(*) as n from s.t")
	w.numbers("1, 2")
	stuck := store.WithHook(t.Context(), func(ctx context.Context, call store.Call, do func() error) error {
		if call.Op == "write" && strings.Contains(call.Location, "/m/copy/") {
			<-ctx.Done()
			return ctx.Err()
		}
		return do()
	})
	w.wantChange(w.expect(w.try(stuck, runner.Options{}), "failed initial")[0], 0, 0, "timeout of 50ms")
	w.want("from m.copy, m.other", "1,2")

	// Until it succeeds, it goes after the others.
	w.expect(w.try(stuck, runner.Options{}), "no_change failed")
	w.define("m.copy", "select id from s.t", object{"timeout": "1h"})
	w.run("no_change incremental")
	if all := w.run("no_change no_change"); all[0].Table != "m.copy" {
		t.Errorf("%s came first", all[0].Table)
	}
}

func TestIndependentTablesOverlap(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	for i := range 4 {
		w.define(fmt.Sprint("m.t", i), fmt.Sprint("select id + ", i, " as id from s.t"))
	}
	// No commit goes ahead until all four are waiting to.
	var arrived sync.WaitGroup
	arrived.Add(4)
	ctx := store.WithHook(t.Context(), func(_ context.Context, call store.Call, do func() error) error {
		if commits(call) {
			arrived.Done()
			arrived.Wait()
		}
		return do()
	})
	for i, report := range w.expect(w.try(ctx, runner.Options{}), "initial initial initial initial") {
		if report.Table != fmt.Sprint("m.t", i) {
			t.Errorf("report %d is of %s", i, report.Table)
		}
	}
	w.wantCurrent()
}

func TestIdleRunLoadsEachTableOnce(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	const tables = 12
	w.define("m.t0", "from s.t")
	for i := 1; i < tables; i++ {
		w.define(fmt.Sprint("m.t", i), fmt.Sprint("from m.t", i/2))
	}
	w.try(t.Context(), runner.Options{})
	var total store.Counter
	all := w.try(store.WithCounter(t.Context(), &total), runner.Options{})
	shared := total.Requests()
	for i, report := range all {
		// The last table is read by none. The first also pays for the source.
		if shared -= report.Requests; report.Action != refresh.NoChange || i > 0 && report.Requests != all[tables-1].Requests {
			t.Errorf("got %+v", report)
		}
	}
	if t.Logf("%d requests for each table, and %d for the run", all[1].Requests, shared); shared > 6 {
		t.Error("the run makes too many of its own")
	}
}
