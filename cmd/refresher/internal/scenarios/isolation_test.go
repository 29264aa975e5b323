package scenarios_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/store"
)

func isTrace(call store.Call) bool {
	return strings.HasPrefix(filepath.Base(call.Location), "running-")
}

func (w *world) traces() []string {
	return must(filepath.Glob(w.path("_refresher", "_journal", "running-*")))
}

// dieAt makes a run that is killed once its trace names just some tables. Writes below the folders hang until
// then, and no call takes effect after it. The trace is left as if from another machine.
func (w *world) dieAt(when, tables string, folders ...string) {
	w.Helper()
	w.clock = func() time.Time { return moment(when) }
	var dead atomic.Bool
	died := make(chan struct{})
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	w.try(store.WithHook(ctx, func(_ context.Context, call store.Call, do func() error) error {
		below := func(folder string) bool { return strings.Contains(call.Location, "/warehouse/"+folder+"/") }
		if call.Op == "write" && slices.ContainsFunc(folders, below) {
			<-died
		}
		if dead.Load() {
			return store.ErrInjected
		}
		if err := do(); err != nil || call.Op != "write" || !isTrace(call) {
			return err
		}
		var trace journal.Trace
		data := must(os.ReadFile(call.Location))
		w.check(json.Unmarshal(data, &trace))
		if strings.Join(slices.Sorted(slices.Values(trace.Keys())), " ") == tables {
			w.check(os.WriteFile(call.Location, []byte(strings.Replace(string(data), trace.Machine, "far", 1)), 0o600))
			dead.Store(true)
			cancel()
			close(died)
		}
		return nil
	}), runner.Options{})
	if !dead.Load() {
		w.Fatalf("the run never had %s under way", tables)
	}
}

// dateTraces sets when the traces were last written, so that no test depends on how long it takes.
func (w *world) dateTraces(age time.Duration) {
	for _, path := range w.traces() {
		w.check(os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
}

func (w *world) killAt(when, tables string, folders ...string) {
	w.Helper()
	w.dieAt(when, tables, folders...)
	w.dateTraces(time.Hour)
}

// wantHistory compares a table's actions, with a * for each in a run that was killed, and returns the last entry.
func (w *world) wantHistory(table, want string) journal.Entry {
	w.Helper()
	p := w.open()
	defer p.Close()
	var got []string
	entries := must(inspect.History(w.Context(), p, table))
	for _, e := range entries {
		if got = append(got, e.Action); e.Killed {
			got[len(got)-1] += "*"
		}
	}
	if strings.Join(got, " ") != want {
		w.Fatalf("%s: got %q, want %q", table, got, want)
	}
	return entries[len(entries)-1]
}

func TestATableThatKillsEveryRunIsFoundAndBacksOff(t *testing.T) {
	w := newWorld(t)
	w.settings["schedule"] = "* * * * *"
	w.numbers("1")
	w.define("m.hog", "from s.t")
	w.define("m.child", "from m.hog")
	w.define("m.near", "from s.t")
	w.killAt("01-01 10:00", "m.hog m.near", "m/hog", "m/near")

	w.define("m.far", "select id + 1 as id from s.t")
	// Each of these waits for the trace to have the hog alone. Until the second, m.near is as suspect as it is.
	w.killAt("01-01 10:01", "m.hog", "m/hog")
	w.wantHistory("m.far", "initial")
	if e := w.wantHistory("m.near", "skipped*"); !strings.Contains(e.Reason, "m.hog") {
		t.Errorf("the reason is %q", e.Reason)
	}
	w.killAt("01-01 10:02", "m.hog", "m/hog")
	w.want("from m.near, m.far", "1,2")
	w.wantHistory("m.near", "skipped* initial")

	all := w.runAt("01-01 10:03", "skipped skipped no_change no_change")
	w.wantChange(all[0], 0, 0, "after 3 failures in a row: the run was killed again")
	w.wantHistory("m.hog", "skipped* failed* failed* skipped")
	p := w.open()
	defer p.Close()
	if hog := must(inspect.Status(t.Context(), p, inspect.StatusOptions{})).Tables[0]; hog.Summary.Failures != 3 ||
		hog.RetryAt.IsZero() {
		t.Errorf("the status is %+v", hog)
	}

	// Nothing backs off for good.
	if all = w.runAt("01-01 10:04", "no_change no_change initial initial"); all[2].Table != "m.hog" {
		t.Errorf("%s came third", all[2].Table)
	}
	if all = w.runAt("01-01 10:05", "no_change no_change no_change no_change"); all[0].Table != "m.hog" {
		t.Errorf("%s came first", all[0].Table)
	}
	if left := w.traces(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestWithoutAScheduleATableThatKillsEveryRunIsTriedLast(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	w.define("m.hog", "from s.t")
	w.killAt("01-01 10:00", "m.hog", "m/hog")
	w.killAt("01-01 10:01", "m.hog", "m/hog")
	w.killAt("01-01 10:02", "m.hog", "m/hog")
	w.define("m.other", "from s.t")
	w.killAt("01-01 10:03", "m.hog", "m/hog")
	w.wantHistory("m.other", "initial")
	w.runAt("01-01 10:03", "no_change initial")
	w.wantHistory("m.hog", "skipped* failed* failed* failed* initial")
}

func TestOneEvictionIsNoFailure(t *testing.T) {
	w := newWorld(t)
	w.settings["schedule"] = "* * * * *"
	w.numbers("1")
	w.define("m.copy", "from s.t")
	w.define("m.other", "from s.t")
	w.runAt("01-01 10:00", "initial initial")
	for _, minute := range []string{"1", "3"} {
		w.numbers("1, " + minute)
		w.suspend("m.other", true)
		w.killAt("01-01 10:0"+minute, "m.copy", "m/copy")
		w.suspend("m.other", false)
		w.expect(w.try(w.readOnly(t.Context()), runner.Options{DryRun: true}), "incremental incremental")
		if all := w.runAt("01-01 10:0"+minute, "incremental incremental"); all[1].Table != "m.copy" {
			t.Errorf("%s came last", all[1].Table)
		}
	}
	w.wantHistory("m.copy", "initial skipped* incremental skipped* incremental")
}

func TestARunThatIsAliveIsNotTakenForDead(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	w.define("m.slow", "from s.t")
	w.dieAt("01-01 10:00", "m.slow", "m/slow")
	// To this host it looks far off, so storage's clock decides.
	w.dateTraces(-time.Hour)
	w.define("m.other", "from s.t")
	if all := w.runAt("01-01 10:30", "initial initial"); all[1].Table != "m.slow" || len(w.traces()) != 1 {
		t.Errorf("%s came last, and the traces are %v", all[1].Table, w.traces())
	}
	// What dies after another run has refreshed its table casts no suspicion.
	w.dateTraces(time.Hour)
	w.runAt("01-01 10:31", "no_change no_change")
	if w.wantHistory("m.slow", "initial no_change"); len(w.traces()) != 0 {
		t.Errorf("%v are left", w.traces())
	}
}

func TestASourceThatKillsEveryRunStopsOnlyItsReaders(t *testing.T) {
	w := newWorld(t)
	w.inbox(nil)
	w.deliver("a.csv", "id", "1")
	w.numbers("1")
	w.define("m.other", "from s.t")
	w.killAt("01-01 10:00", "m.f", "raw/f_landed")
	w.killAt("01-01 10:01", "m.f", "raw/f_landed")
	w.wantHistory("m.other", "initial")
	w.suspend("m.f", true)
	w.runAt("01-01 10:02", "skipped no_change")
	p := w.open()
	defer p.Close()
	if failure := p.Lake.LoadJournal(t.Context()).Table("m.f").LastFailure; !strings.Contains(failure.Reason, "raw.f") {
		t.Errorf("the failure is %+v", failure)
	}
}

func TestATraceCostsTwoRequestsAndAnIdleRunNone(t *testing.T) {
	w := copied(t, "1")
	requests := func(actions string) string {
		var mu sync.Mutex
		var ops []string
		written := make(chan struct{})
		w.expect(w.try(store.WithHook(t.Context(), func(_ context.Context, call store.Call, do func() error) error {
			if commits(call) {
				<-written
			}
			if isTrace(call) {
				mu.Lock()
				defer mu.Unlock()
				if ops = append(ops, call.Op); len(ops) == 1 {
					defer close(written)
				}
			}
			return do()
		}), runner.Options{}), actions)
		return fmt.Sprint(slices.Compact(ops)) // A slow machine adds heartbeats.
	}
	if got := requests("no_change"); got != "[]" {
		t.Errorf("an idle run made %s", got)
	}
	w.numbers("1, 2")
	if got := requests("incremental"); got != "[write delete]" {
		t.Errorf("a refresh made %s", got)
	}
}
