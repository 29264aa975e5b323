package scenarios_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/admin"
	"github.com/refresher/refresher/cmd/refresher/internal/backfill"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/testkit/resttest"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

// newJob has work of 100 rows or more split, into three shards for each 300 rows even if no other process joins.
func newJob() runner.Options {
	return runner.Options{Job: rand.Text(), Sharing: shards.Limits{SplitRows: 100, LeastRows: 10, MostRows: 100}}
}

// events makes s.t hold some ids. A fifth have the key 7, and a tenth have NULL.
func (w *world) events(from, to int) {
	w.Helper()
	w.set("s.t", fmt.Sprintf(`select range as id, case when range %% 10 = 3 then null when range %% 5 = 0 then 7
		else range * 13 %% 41 end as k, date '2025-01-01' + (range %% 3)::integer as day from range(%d, %d)`, from, to))
}

const byKey = "select k, count(*) as n, sum(id)::bigint as total from s.t group by k"

// split runs a job of one process, and expects one table to be refreshed in shards.
func (w *world) split(action string) refresh.Report {
	w.Helper()
	report := w.expect(w.try(w.Context(), newJob()), action)[0]
	if report.Shards == nil || report.Shards.Count < 2 {
		w.Fatalf("it was not split: %+v", report)
	}
	return report
}

func (w *world) filesLike(pattern string) (names []string) {
	for path := range w.files(w.dir) {
		if strings.Contains(path, pattern) {
			names = append(names, path)
		}
	}
	return names
}

func writesTo(folder string) func(store.Call) bool {
	return func(call store.Call) bool { return call.Op == "write" && strings.Contains(call.Location, folder) }
}

func endsShard(call store.Call) bool {
	return writesTo("/_splits/")(call) && strings.HasSuffix(call.Location, ".done")
}

// interruptAfterAShard ends a job as SIGTERM would, once one shard is done.
func (w *world) interruptAfterAShard() {
	w.Helper()
	ctx, stop := context.WithCancel(w.Context())
	defer stop()
	w.expect(w.try(before(ctx, endsShard, stop), newJob()), "failed")
}

func TestOneProcessGoesOnFromShards(t *testing.T) {
	testenv.LongOnly(t)
	for name, table := range map[string]object{
		"aggregate": {"sql": byKey},
		"latest":    {"sql": "from s.t qualify row_number() over (partition by k order by id desc) = 1"},
		"window": {
			"sql":        "select id, k, sum(id) over (partition by k order by id)::bigint as total from s.t",
			"properties": object{"format-version": "3"},
		},
		"partitioned": {
			"sql":          "select id, k, day, (id % 2)::decimal(9, 2) as d, md5((id % 2)::varchar)::uuid as u from s.t",
			"partition_by": []string{"day", "d", "u"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.events(0, 300)
			w.define("m.t", "", table)
			w.split("initial")
			w.events(3, 305)
			if small := w.expect(w.try(t.Context(), newJob()), "incremental")[0]; small.Shards != nil {
				t.Errorf("small work was split: %+v", small.Shards)
			}
			w.events(100, 400)
			w.split("incremental")
			// Upkeep must know the shards' files for the table's, also once their snapshot has a child.
			w.events(101, 401)
			w.run("incremental")
			w.maintain(t.Context())
			w.wantCurrent()
			w.define("m.t", strings.Replace(table["sql"].(string), "from s.t", "from s.t where id % 4 > 0", 1))
			w.split("full")
			w.events(110, 410)
			w.run("incremental")
			w.wantCurrent()
			if left := w.filesLike("_splits"); len(left) > 0 {
				t.Errorf("these are left: %v", left)
			}
		})
	}
}

// Upkeep does not read a snapshot whose files it can tell by their names, which those of shards it cannot.
func TestUpkeepSparesTheFilesOfShards(t *testing.T) {
	w := newWorld(t)
	w.events(0, 10)
	w.define("m.t", "from s.t", object{"partition_by": []string{"day"}})
	w.run("initial")
	w.events(0, 300)
	w.split("incremental")
	written := w.filesLike("/m/t/data/")
	w.events(0, 301)
	w.run("incremental")
	w.maintain(t.Context())
	for _, path := range written {
		if _, err := os.Stat(path); err != nil {
			t.Errorf("a file of a snapshot that is kept is gone: %v", err)
		}
	}
}

func TestSplitFirstBuildInOtherCatalogs(t *testing.T) {
	testenv.LongOnly(t)
	for name, configure := range map[string]func(*world){
		"sql": func(w *world) {
			w.settings["catalog"] = object{"type": "sql", "uri": "sqlite:///catalog.db", "warehouse": "warehouse"}
		},
		"rest": func(w *world) { w.useREST(resttest.Profile{}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			configure(w)
			w.events(0, 300)
			w.define("m.t", byKey)
			w.interruptAfterAShard()
			if s := w.split("initial").Shards; s.Computed != s.Count-1 {
				t.Errorf("got %+v", s)
			}
			w.maintain(t.Context())
			w.wantCurrent()
		})
	}
}

func TestFinishedShardsSurviveTheirJob(t *testing.T) {
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.t", byKey)
	for step, action := range []string{"initial", "incremental"} {
		w.interruptAfterAShard()
		w.maintain(t.Context(), "m.t")
		w.events(200*step+5, 200*step+310)
		report := w.split(action)
		if s := report.Shards; s.Computed != s.Count-1 || !strings.Contains(report.Reason, "caught up") || report.Fallback != "" {
			t.Errorf("got %+v: %s", s, report.Reason)
		}
		w.wantCurrent()
		w.run("no_change")
		// A compaction would be a commit, which no split outlasts.
		for compacted := 1; compacted > 0; {
			compacted = w.maintain(t.Context(), "m.t")[0].FilesCompacted
		}
		w.events(200*step+200, 200*step+500)
	}
}

func TestJobCatchesUpAlthoughThePodThatResumedDies(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.t", byKey)
	w.interruptAfterAShard()
	w.events(5, 310)
	job := newJob()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	w.expect(w.try(store.WithHook(ctx, func(_ context.Context, call store.Call, do func() error) error {
		if commits(call) {
			defer stop()
		}
		return do()
	}), job), "failed")
	w.want("select sum(n) from m.t", "300")
	w.expect(w.try(t.Context(), job), "incremental")
	w.wantCurrent()
}

func TestShardsThatCannotBeResumed(t *testing.T) {
	testenv.LongOnly(t)
	for name, spoil := range map[string]func(*world){
		"edited": func(w *world) { w.define("m.t", byKey+" having n > 1") },
		"files deleted": func(w *world) {
			for _, path := range w.filesLike("/m/t/data/") {
				w.check(os.Remove(path))
			}
		},
		"too old": func(w *world) { w.clock = func() time.Time { return time.Now().Add(40 * time.Hour) } },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.events(0, 300)
			w.define("m.t", byKey)
			w.interruptAfterAShard()
			spoil(w)
			if s := w.split("initial").Shards; s.Computed != s.Count {
				t.Errorf("got %+v", s)
			}
			w.wantCurrent()
		})
	}
}

func TestAbandonedSplitsAreDeleted(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.t", byKey)
	wantNone := func(after string) {
		t.Helper()
		if left := w.filesLike("_splits"); len(left) > 0 {
			t.Errorf("after %s these are left: %v", after, left)
		}
	}
	w.interruptAfterAShard()
	w.run("initial")
	w.maintain(t.Context())
	wantNone("upkeep")

	w.events(200, 500)
	w.interruptAfterAShard()
	for _, path := range w.filesLike("_splits") {
		w.check(os.Chtimes(path, time.Time{}, time.Now().Add(-73*time.Hour)))
	}
	w.suspend("m.t", true)
	w.expect(w.try(t.Context(), newJob()), "skipped")
	wantNone("three days")

	w.suspend("m.t", false)
	w.interruptAfterAShard()
	p := w.open()
	defer p.Close()
	must(admin.Drop(t.Context(), p, "m.t", false))
	wantNone("a drop")
}

func TestExpectationsCoverAllShards(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 300)
	// Only the first and the last row agree in twin, and they are in different shards.
	const sql = "select id, id % 299 as twin from s.t"
	w.define("m.t", sql, object{"expect": object{"unique": []string{"twin"}}})
	w.wantChange(w.split("failed"), 0, 0, "is repeated for 1 key")
	if left := w.filesLike("/m/t/data/"); len(left) > 0 {
		t.Errorf("these are left: %v", left)
	}
	w.define("m.t", sql, object{"expect": object{"check": []string{"id % 100 > 0"}}})
	w.wantChange(w.split("failed"), 0, 0, "is false for 3 rows")

	limit := func(fraction float64) {
		w.define("m.t", sql, object{"expect": object{"unique": []string{"id"}, "max_delete_fraction": fraction}})
	}
	limit(0.3)
	w.expect(w.try(before(t.Context(), func(call store.Call) bool {
		return readsData(call) && strings.Contains(call.Location, "/m/t/")
	}, func() { t.Error("rows that each shard had checked were read back") }), newJob()), "initial")
	// No shard's own deletes pass the limit.
	w.events(120, 300)
	w.wantChange(w.split("failed"), 0, 0, "120 of 300 rows would be removed")
	limit(0.5)
	w.wantChange(w.split("incremental"), 0, 120, "")
	w.wantCurrent()
}

func TestGuardCoversAllShards(t *testing.T) {
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.t", "from s.t", object{"frozen_where": "id < 200"})
	w.split("initial")
	w.events(150, 450)
	w.wantChange(w.split("incremental"), 150, 0, "")
	w.define("m.t", "from s.t")
	w.wantChange(w.split("failed"), 0, 0, "150 irreplaceable rows")
	w.want("select count(*) from m.t", "450")
}

func TestWorkThatRunsWholeSaysWhy(t *testing.T) {
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.a", "select count(*) as n from s.t")
	w.define("m.b", "from s.t", object{"key": []string{"id"}, "identity": "number"})
	w.define("m.c", "select 1 as one, count(*) as n from s.t group by id // 1000")
	for i, report := range w.expect(w.try(t.Context(), newJob()), "initial initial initial") {
		if why := []string{"has no key", "an identity", "nearly all rows"}[i]; report.Shards != nil || !strings.Contains(report.Reason, why) {
			t.Errorf("%s: %+v, %s", report.Table, report.Shards, report.Reason)
		}
	}
}

func TestShardThatFailsOnARow(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.t", "select id, (case when id = 250 then 'x' else '1' end)::integer as n from s.t")
	w.wantChange(w.expect(w.try(t.Context(), newJob()), "failed")[0], 0, 0, "Could not convert")
	w.events(300, 600)
	w.split("initial")
	w.wantCurrent()
}

// together runs the processes of one job, each under its own context.
func (w *world) together(options runner.Options, contexts ...context.Context) (all []reports) {
	var running sync.WaitGroup
	all = make([]reports, len(contexts))
	for i, ctx := range contexts {
		p := w.open()
		running.Go(func() {
			defer p.Close()
			if err := runner.Run(ctx, p, options, w.collect(&all[i])); err != nil {
				w.Error(err)
			}
		})
	}
	running.Wait()
	return all
}

// The process that writes first then stalls, and goes on renewing its claim. Only the other can finish its shard.
func TestSlowProcessIsOvertaken(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.t", byKey)
	var stalled atomic.Bool
	ctx := store.WithHook(t.Context(), func(ctx context.Context, call store.Call, do func() error) error {
		if writesTo("/m/t/data/")(call) && stalled.CompareAndSwap(false, true) {
			<-ctx.Done()
			return errors.New("it was too slow")
		}
		return do()
	})
	options := newJob()
	options.Sharing.Lease = 2 * time.Second
	var actions []string
	for _, reports := range w.together(options, ctx, ctx) {
		actions = append(actions, string(reports[0].Action))
	}
	if slices.Sort(actions); !slices.Equal(actions, []string{"initial", "no_change"}) {
		t.Errorf("got %v", actions)
	}
	w.wantCurrent()
}

// The commit deletes the records of the shards, so a process that is slow to read them finds none.
func TestProcessThatComesAfterTheCommitWarnsOfNothing(t *testing.T) {
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.t", byKey)
	job := newJob()
	var log strings.Builder
	var second sync.WaitGroup
	reading, committed := make(chan struct{}), make(chan struct{})
	readsOutcome := func(call store.Call) bool {
		return call.Op == "read" && strings.Contains(call.Location, "/_splits/") && strings.HasSuffix(call.Location, ".done")
	}
	w.expect(w.try(before(t.Context(), commits, func() {
		p := w.open()
		p.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		second.Go(func() {
			defer p.Close()
			ctx := before(t.Context(), readsOutcome, func() { close(reading); <-committed })
			if err := runner.Run(ctx, p, job, w.collect(new(reports))); err != nil {
				w.Error(err)
			}
		})
		<-reading
	}), job), "initial")
	close(committed)
	if second.Wait(); log.Len() > 0 {
		t.Errorf("the second process logged %s", &log)
	}
	w.wantCurrent()
}

func TestJobSharesABackfill(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 300)
	w.define("m.t", byKey)
	w.run("initial")
	options := backfill.Options{Options: newJob()}
	options.Tables = []string{"m.t"}
	// A run commits first, so the job's first pass is lost.
	ctx := before(t.Context(), endsShard, func() {
		w.events(1, 301)
		w.run("incremental")
	})
	if report := w.expect(w.backfill(ctx, options), "full")[0]; report.Shards == nil {
		t.Errorf("got %+v", report)
	}
	w.wantChange(w.expect(w.backfill(w.withoutData(), options), "no_change")[0], 0, 0, "another process")
	w.wantCurrent()
}

// racingShard is shard i of 2 of a backfill of the first four days.
func racingShard(i int) backfill.Options {
	options := days(1, 5)
	options.Shard, options.Shards = i, 2
	return options
}

// frozenSums has four frozen days, each the sum of 1,000 rows that have since doubled.
func frozenSums(t *testing.T) *world {
	w := newWorld(t)
	sales := func(amount int) {
		w.set("s.sales", fmt.Sprint("select date '2025-01-01' + (range % 4)::integer as day, ", amount, " as amount from range(4000)"))
	}
	sales(1)
	w.define("m.daily", "select day, sum(amount)::bigint as total from s.sales group by day",
		object{"frozen_where": "day < date '2025-01-05'", "partition_by": []string{"day"}})
	w.run("initial")
	sales(2)
	w.run("incremental")
	return w
}

func TestChunkThatLosesToAShardIsNotComputedAgain(t *testing.T) {
	w := frozenSums(t)
	ctx := before(t.Context(), commits, func() {
		w.expect(w.backfill(t.Context(), racingShard(1)), "incremental incremental")
		// The chunks that follow leave this to the next run.
		w.set("s.sales", "from s.sales union all select date '2025-01-05', 7")
	})
	all := w.expect(w.backfill(ctx, racingShard(0)), "incremental incremental")
	if lost, next := all[0].RowsRead, all[1].RowsRead; next < 1000 || lost > next {
		t.Errorf("the chunk that lost read %d rows, and the next %d", lost, next)
	}
	w.wantTotals("m.daily", "2000, 2000, 2000, 2000")
	w.run("incremental")
	w.wantTotals("m.daily", "2000, 2000, 2000, 2000, 7")
}

// Kubernetes may start a second pod with the index of one that still runs.
func TestChunkThatLosesToItsTwinRepeatsNoRow(t *testing.T) {
	testenv.LongOnly(t)
	w := frozenSums(t)
	ctx := before(t.Context(), commits, func() { w.expect(w.backfill(t.Context(), racingShard(0)), "incremental incremental") })
	w.wantChange(w.expect(w.backfill(ctx, racingShard(0)), "incremental incremental")[0], 0, 0, "backfill")
	w.wantTotals("m.daily", "2000, 1000, 2000, 1000")
}

func TestProcessesGetEqualNumbersOfShards(t *testing.T) {
	for _, c := range []struct {
		rows                 int64
		processes, few, many int
	}{
		{25e6, 8, 8, 8}, {1e9, 2, 8, 64}, {50e9, 100, 400, 500}, {50e9, 300, 300, 300}, {50e9, 600, 512, 512},
	} {
		if few, many := (shards.Limits{}).WithDefaults().Shards(c.rows, c.processes); few != c.few || many != c.many {
			t.Errorf("%+v: got %d and %d", c, few, many)
		}
	}
}

// The pods of a Job may start minutes apart.
func TestFirstProcessLeavesShardsForLateOnes(t *testing.T) {
	w := newWorld(t)
	w.events(0, 500)
	w.define("m.t", byKey)
	job := newJob()
	job.Sharing.MostRows = 1000
	var late reports
	ctx := before(t.Context(), writesTo("/m/t/data/"), func() {
		// The second process can finish all the shards but the one that the first is writing.
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var ended atomic.Int32
		late = w.try(store.WithHook(ctx, func(_ context.Context, call store.Call, do func() error) error {
			if endsShard(call) && ended.Add(1) == 3 {
				defer stop()
			}
			return do()
		}), job)
	})
	if first := w.expect(w.try(ctx, job), "initial")[0].Shards; first == nil || first.Count != 4 || first.Computed != 1 {
		t.Errorf("the first process had %+v, and the second %+v", first, late)
	}
	w.wantCurrent()
}
