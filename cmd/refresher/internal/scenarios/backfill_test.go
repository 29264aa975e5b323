package scenarios_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/refresher/refresher/cmd/refresher/internal/backfill"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake"
)

// days is a backfill of m.daily from one day of January 2025 up to another, a day at a time.
func days(from, to int) backfill.Options {
	options := whole("m.daily")
	options.Column, options.ChunkSize = "day", "1d"
	options.From, options.To = fmt.Sprintf("2025-01-%02d", from), fmt.Sprintf("2025-01-%02d", to)
	return options
}

// sales makes s.sales hold one row for each of the first days of January.
func (w *world) sales(amounts string) {
	w.Helper()
	w.set("s.sales", fmt.Sprintf(`select * from (select date '2024-12-31' + generate_subscripts(l, 1)::integer as day, unnest(l) as amount
		from (select [%s]::bigint[] as l)) where amount is not null`, amounts))
}

// frozenDays has a table that only a range backfill changes.
func frozenDays(t *testing.T, amounts string) *world {
	w := newWorld(t)
	w.sales(amounts)
	w.define("m.daily", "select day, sum(amount)::bigint as total from s.sales group by day", object{"frozen_where": "day < date '2025-01-05'"})
	w.run("initial")
	return w
}

func (w *world) wantTotals(table, want string) {
	w.Helper()
	w.want("select list(total order by day) from "+table, "["+want+"]")
}

func TestBackfillEachDayTwice(t *testing.T) {
	w := newWorld(t)
	w.settings["timezone"] = "America/Los_Angeles"
	events := func(version int) {
		w.set("s.t", fmt.Sprint("select unnest(['2025-01-01 23:30-08', '2025-01-02 00:30-08']::timestamptz[]) as day, ", version, " as total"))
	}
	events(1)
	w.define("m.daily", "from s.t", object{"frozen_where": "day is not null"})
	w.run("initial")
	events(2)
	w.run("incremental")
	for day, want := range []string{"2, 1", "2, 2"} {
		for _, changed := range []int64{1, 0} {
			w.wantChange(w.expect(w.backfill(t.Context(), days(day+1, day+2)), "incremental")[0], changed, changed, "00:00:00-08:00")
			w.wantTotals("m.daily", want)
		}
	}
}

func TestBackfillOfADayThatIsGone(t *testing.T) {
	w := frozenDays(t, "1, 2, 3")
	w.sales("10, null, 30")
	options := days(2, 3)
	w.wantChange(w.expect(w.backfill(t.Context(), options), "failed")[0], 0, 0, "1 irreplaceable row")
	w.wantTotals("m.daily", "1, 2, 3")
	options.AllowDeletes = true
	w.wantChange(w.expect(w.backfill(t.Context(), options), "incremental")[0], 0, 1, "")
	w.wantTotals("m.daily", "1, 3")
}

func TestBackfillOfAPendingRow(t *testing.T) {
	w := frozenDays(t, "1")
	w.sales("1, null, null, null, 5, 6")
	w.expect(w.backfill(t.Context(), days(5, 6)), "incremental")
	w.run("no_change")
	w.wantTotals("m.daily", "1, 5, 6")
}

func TestInterruptedBackfillResumes(t *testing.T) {
	w := frozenDays(t, "1, 2, 3, 4")
	w.sales("10, 20, 30, 40")
	dry := days(1, 3)
	dry.DryRun = true
	w.expect(w.backfill(w.readOnly(w.withoutData()), dry), "incremental incremental")

	interrupt := func() {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		p := w.open()
		defer p.Close()
		_ = backfill.Run(ctx, p, days(1, 5), func(report refresh.Report) {
			if report.Chunk != nil && report.Chunk.Number == 2 {
				cancel()
			}
		})
	}
	interrupt()
	w.wantTotals("m.daily", "10, 20, 3, 4")
	w.run("no_change")
	if first := w.expect(w.backfill(t.Context(), days(1, 5)), "incremental incremental")[0].Chunk; first.Number != 3 || first.From != "2025-01-03" {
		t.Errorf("it resumed at %+v", first)
	}
	w.wantTotals("m.daily", "10, 20, 30, 40")

	// A finished backfill leaves nothing to resume, and an unfinished one can be ignored.
	w.sales("11, 21, 31, 41")
	interrupt()
	w.wantTotals("m.daily", "11, 21, 30, 40")
	again := days(1, 5)
	again.Restart = true
	w.expect(w.backfill(t.Context(), again), "incremental incremental incremental incremental")
}

func TestBackfillThatLosesToARunTriesAgain(t *testing.T) {
	w := frozenDays(t, "1, 2")
	w.define("m.sum", "select sum(total) as total from m.daily")
	w.run("no_change initial")
	for i, options := range []backfill.Options{days(1, 2), whole("m.daily")} {
		ctx := before(t.Context(), commits, func() {
			w.sales(fmt.Sprint("10, 20, null, null, ", 5+i))
			w.run("incremental incremental")
		})
		options.Downstream = true
		w.expect(w.backfill(ctx, options), []string{"incremental incremental", "full full"}[i])
		w.wantTotals("m.daily", fmt.Sprint("10, 2, ", 5+i))
		w.want("from m.sum", fmt.Sprint(17+i))
	}
}

func TestBackfillThatAlwaysLosesSaysSo(t *testing.T) {
	w := copied(t, "0")
	next := 0
	ctx := store.WithHook(t.Context(), func(_ context.Context, call store.Call, do func() error) error {
		if commits(call) {
			next++
			w.numbers(fmt.Sprint(next))
			w.run("incremental")
		}
		return do()
	})
	all := w.expect(w.backfill(ctx, whole("m.copy")), "failed")
	w.wantChange(all[0], 0, 0, "repeat it")
	w.wantCurrent()
}

func TestRefusedBackfillDoesNotHoldUpRuns(t *testing.T) {
	w := frozenDays(t, "1, 2")
	w.settings["schedule"] = "*/5 * * * *"
	w.sales("null, 2")
	for range 3 {
		w.wantChange(w.expect(w.backfill(t.Context(), days(1, 2)), "failed")[0], 0, 0, "--allow-deletes")
	}
	w.run("incremental")
	intended := days(1, 2)
	intended.AllowDeletes = true
	w.expect(w.backfill(t.Context(), intended), "incremental")
	w.wantTotals("m.daily", "2")
}

func TestBackfillDownstream(t *testing.T) {
	w := frozenDays(t, "1, 2")
	w.define("m.doubled", "select day, 2 * total as total from m.daily", object{"frozen_where": "day is not null"})
	w.define("m.sum", "select sum(total) as total from m.doubled", object{"target_lag": "1d"})
	w.run("no_change initial initial")
	w.sales("10, 20")
	w.suspend("m.daily", true)
	w.expect(w.backfill(t.Context(), days(1, 2)), "incremental")
	w.wantTotals("m.doubled", "2, 4")
	options := days(2, 3)
	options.Downstream = true
	w.expect(w.backfill(t.Context(), options), "incremental incremental incremental")
	w.wantTotals("m.daily", "10, 20")
	w.wantTotals("m.doubled", "2, 40")
	w.want("from m.sum", "42")
}

func TestShardsSplitTheChunks(t *testing.T) {
	w := frozenDays(t, "1, 2, 3, 4")
	w.sales("10, 20, 30, 40, 50")
	var shards sync.WaitGroup
	var done [3][]int
	for shard := range done {
		p, options := w.open(), days(1, 6)
		defer p.Close()
		options.Shard, options.Shards = shard, len(done)
		shards.Go(func() {
			err := backfill.Run(t.Context(), p, options, func(report refresh.Report) {
				if report.Err == nil && report.Chunk != nil {
					done[shard] = append(done[shard], report.Chunk.Number)
				}
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	shards.Wait()
	if got := fmt.Sprint(done); got != "[[1 4] [2 5] [3]]" {
		t.Errorf("the shards did %s", got)
	}
	w.wantTotals("m.daily", "10, 20, 30, 40, 50")
}

// Each of 20 days has 1,000 rows, some in its first microsecond and some in its last.
func TestBackfillReadsOnlyItsRange(t *testing.T) {
	w := newWorld(t)
	w.layouts["s.sales"] = lake.Layout{PartitionBy: []string{"d"}}
	w.set("s.sales", `select date '2025-01-01' + (range % 20)::integer as d, range as amount,
		d + to_microseconds((range % 3 > 0)::integer * 86399999999) as local, local::timestamptz as zoned from range(20000)`)
	for _, day := range []string{
		"d", "local", "zoned", "local::date", "zoned::date", "date_trunc('day', local)::date", "date_trunc('day', zoned)",
	} {
		w.define("m.daily", "select "+day+" as day, sum(amount) as total from s.sales group by all")
		w.try(t.Context(), runner.Options{})
		report := w.expect(w.backfill(t.Context(), days(3, 4)), "incremental")[0]
		w.wantChange(report, 0, 0, "backfill")
		if report.RowsRead < 1000 || report.RowsRead > 1100 {
			t.Errorf("a day of %s took reading %d rows", day, report.RowsRead)
		}
	}
}

// March is longer than the month before it.
func TestBackfillOfAMonthKeepsItsLastMicrosecond(t *testing.T) {
	w := newWorld(t)
	w.layouts["s.sales"] = lake.Layout{PartitionBy: []string{"day(zoned)"}}
	w.set("s.sales", `select unnest(['2025-03-01', '2025-03-31 23:59:59.999999', '2025-04-01']::timestamptz[]) as zoned`)
	w.define("m.daily", "select date_trunc('month', zoned) as day, count(*) as total from s.sales group by all")
	w.run("initial")
	march := whole("m.daily")
	march.Column, march.From, march.To = "day", "2025-03-01", "2025-04-01"
	w.wantChange(w.expect(w.backfill(t.Context(), march), "incremental")[0], 0, 0, "backfill")
	w.wantTotals("m.daily", "2, 1")
}
