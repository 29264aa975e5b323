package refresh_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/refresher/refresher/internal/refresh"
	"github.com/refresher/refresher/internal/store"
)

// faultStage is a piece of work, with the table's rows before and after it.
type faultStage struct {
	name     string
	prepare  func(*world)
	work     func(context.Context, *world)
	old, new string
}

func runOnce(ctx context.Context, w *world) { w.try(ctx, refresh.RunOptions{}) }

var faultStages = []faultStage{
	{"first build", func(w *world) { w.numbers("1, 2, 3") }, runOnce, "no table", "0,2.0 1,2.0"},
	{"refresh", func(w *world) {
		w.numbers("1, 2, 3")
		w.run("initial")
		w.numbers("1, 2, 5")
	}, runOnce, "0,2.0 1,2.0", "0,2.0 1,3.0"},
	{"upkeep", func(w *world) {
		for _, numbers := range []string{"1, 2", "1, 2, 3", "1, 4, 3"} {
			w.numbers(numbers)
			runOnce(w.Context(), w)
		}
	}, func(ctx context.Context, w *world) { w.maintain(ctx) }, "0,4.0 1,2.0", "0,4.0 1,2.0"},
}

// TestFaultSweep fails call 0, then call 1, and so on, until the work ends
// without reaching the fault.
func TestFaultSweep(t *testing.T) {
	for _, kind := range []string{"warehouse", "sql"} {
		for _, stage := range faultStages {
			for _, mode := range []struct {
				name         string
				after, crash bool
			}{{"before", false, false}, {"after", true, false}, {"crash", true, true}} {
				t.Run(fmt.Sprintf("%s/%s/%s", kind, stage.name, mode.name), func(t *testing.T) {
					w := newWorld(t)
					if kind == "sql" {
						w.settings["catalog"] = object{"type": "sql", "uri": "sqlite:///catalog.db", "warehouse": "warehouse"}
					}
					sweep(w, stage, mode.after, mode.crash)
				})
			}
		}
	}
}

func sweep(w *world, stage faultStage, after, crash bool) {
	w.define("m.means", "select id % 2 as odd, avg(id) as mean from s.t group by 1", object{"properties": expireAtOnce})
	stage.prepare(w)
	saved := filepath.Join(w.TempDir(), "saved")
	w.check(os.CopyFS(saved, os.DirFS(w.dir)))
	for at := int64(0); ; at++ {
		w.check(os.RemoveAll(w.dir))
		w.check(os.CopyFS(w.dir, os.DirFS(saved)))
		fault := &store.Fault{At: at, After: after, Crash: crash}
		written := false
		stage.work(before(store.WithHook(w.Context(), fault.Hook), writes, func() { written = true }), w)
		if !fault.Fired() {
			if w.Logf("swept %d calls", at); at < 10 {
				w.Errorf("only %d calls were made", at)
			}
			return
		}
		if written {
			wantRecovery(w, stage, at)
		}
	}
}

// writes matches the calls that change the lake. Until one is made, the lake is
// as it was saved, and there is nothing to recover from.
func writes(call store.Call) bool {
	return !strings.Contains("read size list catalog-load catalog-list", call.Op)
}

func wantRecovery(w *world, stage faultStage, at int64) {
	project := w.open()
	defer project.Close()
	rows, err := queryRows(w.Context(), project, "from m.means")
	if err != nil && strings.Contains(err.Error(), "not built yet") {
		rows, err = "no table", nil
	}
	if err != nil || rows != stage.old && rows != stage.new {
		w.Fatalf("after fault %d the table is neither old nor new: %q, %v", at, rows, err)
	}
	// The change that follows needs the state of both groups.
	w.set("s.t", "from s.t union all values (10), (11)")
	want := "incremental"
	if rows == "no table" {
		want = "initial"
	}
	w.run(want)
	w.wantCurrent()
}
