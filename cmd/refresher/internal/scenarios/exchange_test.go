package scenarios_test

import (
	"context"
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/testkit/testenv"
	"github.com/refresher/refresher/lake"
)

// exchangingJob cuts 40,000 rows into eight shards, which is enough for an exchange.
func exchangingJob() runner.Options {
	job := newJob()
	job.Sharing.MostRows, job.Sharing.ExchangeShards = 5000, 5
	return job
}

func (w *world) exchange(action string) refresh.Report {
	w.Helper()
	report := w.expect(w.try(w.Context(), exchangingJob()), action)[0]
	if report.Shards == nil || !report.Shards.Exchange {
		w.Fatalf("there was no exchange: %+v", report)
	}
	if left := w.filesLike("/exchange/"); len(left) > 0 {
		w.Errorf("these are left: %v", left)
	}
	return report
}

func TestShardsExchangeTheRowsOfAScatteredKey(t *testing.T) {
	w := newWorld(t)
	w.events(0, 40_000)
	w.define("m.t", byKey)
	// A row is read in the source, and then by the one or two shards that have a part of its small row group.
	if report := w.exchange("initial"); report.Shards.Count < 6 || report.RowsRead > 3*40_000 {
		t.Errorf("%+v read %d rows", report.Shards, report.RowsRead)
	}
	w.events(3, 40_005)
	w.run("incremental")
	w.wantCurrent()
}

func TestSourceThatPrunesIsNotExchanged(t *testing.T) {
	testenv.LongOnly(t)
	// In the second source each file has a narrow range of ids, but a sample meets the files in no order.
	for name, partitions := range map[string][]string{"sorted": nil, "shuffled files": {"part"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.layouts["s.t"] = lake.Layout{PartitionBy: partitions}
			w.set("s.t", "select range as id, md5((range // 80)::varchar) as part from range(40000)")
			w.define("m.t", "from s.t")
			s := w.expect(w.try(t.Context(), exchangingJob()), "initial")[0].Shards
			if s == nil || s.Key != "id" || s.Count != 8 || s.Exchange {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func TestExchangeOutlastsItsJob(t *testing.T) {
	testenv.LongOnly(t)
	for name, lose := range map[string]bool{"kept": false, "lost": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.events(0, 40_000)
			w.define("m.t", byKey)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			w.expect(w.try(before(ctx, writesTo("/m/t/data/"), stop), exchangingJob()), "failed")
			pieces := w.filesLike("/exchange/")
			if lose {
				for _, path := range pieces {
					w.check(os.Remove(path))
				}
			}
			if s := w.exchange("initial").Shards; len(pieces) == 0 || (s.Computed == s.Count) == lose {
				t.Errorf("after %d files of the exchange: %+v", len(pieces), s)
			}
			w.wantCurrent()
		})
	}
}

func TestExchangeOfARefusedBuildIsDeleted(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 40_000)
	w.define("m.t", byKey, object{"expect": object{"check": []string{"n < 1000"}}})
	if report := w.exchange("failed"); !strings.Contains(report.Reason, "is false for") {
		t.Error(report.Reason)
	}
}

// Two processes that both finish the first shard take samples of their own, and so may divide an index differently.
func TestIndexIsNotMadeOfTwoDivisions(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.set("s.t", "select range as id, range * 7 % 2000 as k from range(40000)")
	w.set("s.u", "select range as k, 0 as v from range(2000)")
	w.define("m.t", "select id, k, v from s.t left join s.u using (k)")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	w.expect(w.try(before(ctx, func(call store.Call) bool {
		_, task, ofIndex := strings.Cut(call.Location, "/claims/1-")
		return endsShard(call) && ofIndex && !strings.Contains(task, "piece")
	}, stop), exchangingJob()), "failed")

	path := w.filesLike("/claims/0-0.done")[0]
	var first shards.Outcome
	w.check(json.Unmarshal(must(os.ReadFile(path)), &first))
	for i, bound := range first.Indexes[0].Bounds {
		first.Indexes[0].Bounds[i] = strconv.Itoa(must(strconv.Atoi(bound)) + 60)
	}
	first.Indexes[0].Exchanged = nil
	w.check(os.WriteFile(path, must(json.Marshal(first)), 0o644))
	w.expect(w.try(t.Context(), exchangingJob()), "initial")

	w.set("s.u", "select range as k, (range % 50 = 0)::integer as v from range(2000)")
	w.wantChange(w.run("incremental")[0], 800, 800, "")
	w.wantCurrent()
}

func TestValuesSurviveAnExchange(t *testing.T) {
	testenv.LongOnly(t)
	const computed = `(select id, k + 1 as j, to_months(k::integer) + to_hours(id) as span,
		id::hugeint * 1e20::hugeint as huge,
		{'u': u, 'spans': [to_days(k::integer), null]} as nested, map {k + 1: f} as m, [f, -f]::double[2] as pair,
		timetz '01:02:03+04' + to_seconds(id) as at_zone, id::bit as bits,
		'{"a": 1}'::json as doc, (['b', 'a'][id % 2 + 1])::enum('b', 'a') as choice, id::uinteger as unsigned,
		(case when id % 9 = 0 then 'infinity' else ts end)::timestamp_s as seconds from s.t where k is not null)`
	for name, sql := range map[string]string{
		"stored":  "select *, count(*) over (partition by k) as n from s.t",
		"by hash": "select f, u, count(*) as n from s.t where f <> 0 group by all",
		"computed": `select j, id, concat_ws(' ', span, huge, nested, m, pair, at_zone, bits, doc, choice, unsigned,
			seconds, choice < 'a'::enum('b', 'a'), other) as text
			from ` + computed + ` a join (select id as other from s.t) b on j = other`,
		"self-join": "select a.k, a.id, b.f from s.t a join s.t b on a.k = b.id where a.id % 3 > 0",
		"repeated":  "select a.k, count(*) as n from s.t a join s.t b using (k) group by 1",
		"clock":     "select k, count(*) as n from s.t where ts < now() and id % 2 = 0 group by k",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settings["timezone"] = "Europe/Berlin"
			w.set("s.t", `select range as id, nullif(range * 613 % 1000, 7) as k, md5((range % 50)::varchar)::uuid as u,
				[0::double, -(0::double), 'nan', '-inf', null, 1.5, 0.1][range % 7 + 1] as f,
				timestamptz '2024-10-26 23:00:00+00' + to_seconds(range * 7) as ts,
				[{'b': 'a\x00'::blob, 'u': u}, null] as l,
				map {'é': range::decimal(38, 9)} as attributes from range(2000)`)
			w.define("m.t", sql)
			job := exchangingJob()
			job.Sharing.MostRows = 350
			if s := w.expect(w.try(t.Context(), job), "initial")[0].Shards; s == nil || !s.Exchange {
				t.Errorf("there was no exchange: %+v", s)
			}
			w.verify()
		})
	}
}

func TestExchangeRebuildsAroundFrozenRows(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	frozen := object{"frozen_where": "k < 10"}
	w.events(0, 40_000)
	w.define("m.t", byKey, frozen)
	w.exchange("initial")
	kept := w.rows("from m.t where k < 10")
	w.events(500, 41_000)
	w.define("m.t", strings.Replace(byKey, "s.t", "s.t where id % 7 > 0", 1), frozen)
	w.exchange("full")
	w.want("from m.t where k < 10", kept)
	w.verify()
}
