package scenarios_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/refresher/refresher/cmd/refresher/internal/admin"
	"github.com/refresher/refresher/cmd/refresher/internal/backfill"
	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

const numberedSQL = "select row_number() over (order by id desc) as n, id, v, now() as loaded_at from s.t"

var numberedByID = object{"key": "id", "identity": "n", "stamps": "loaded_at", "refresh_mode": "incremental"}

func TestNumbersStayWithTheirKeys(t *testing.T) {
	w := newWorld(t)
	wantPeople := func(table, want string) {
		t.Helper()
		w.want("select id, n, day(loaded_at) from "+table, want)
	}
	w.pairs("(10, 'a'), (20, 'a'), (30, 'a')")
	w.define("m.p", numberedSQL)
	w.wantValidation("add identity: n, and a key", "add stamps: [loaded_at]")
	w.runOn(1, "initial")

	// The numbers and times that the query gave are taken over.
	w.define("m.p", numberedSQL, numberedByID)
	if got := w.validate(); got != "" {
		t.Errorf("validate says: %s", got)
	}
	w.wantChange(w.runOn(2, "full")[0], 0, 0, "")
	w.runOn(3, "no_change")
	w.pairs("(10, 'b'), (30, 'a'), (40, 'a')")
	w.wantChange(w.runOn(4, "incremental")[0], 2, 2, "")
	wantPeople("m.p", "10,3,4 30,1,1 40,4,4")
	w.pairs("(10, 'b'), (30, 'a')")
	w.runOn(5, "incremental")

	w.maintain(t.Context())
	p := w.open()
	must(admin.Rename(t.Context(), p, "m.p", "m.q"))
	p.Close()
	w.check(os.RemoveAll(w.path("_refresher")))
	w.tables = nil
	w.define("m.q", numberedSQL, numberedByID)
	w.pairs("(5, 'a'), (10, 'b'), (20, 'c'), (30, 'a')")
	w.wantChange(w.runOn(6, "full")[0], 2, 0, "")
	w.pairs("(5, 'a'), (10, 'b'), (20, 'c'), (30, 'a'), (40, 'a')")
	w.runOn(7, "incremental")
	wantPeople("m.q", "10,3,4 20,2,6 30,1,1 40,4,7 5,5,6")
	w.verify()

	w.wantDropRefused("m.q", "5 irreplaceable rows numbered by the identity n")
	w.define("m.q", numberedSQL)
	w.wantRefused("could lose the numbers of 5 irreplaceable rows")
	w.define("m.q", numberedSQL, numberedByID, object{"key": []string{"v", "id"}})
	w.wantRefused("leave identity: n and key: [id] as they were")
	w.pairs("(5, 'a'), (10, 'z')")
	w.expect(w.try(t.Context(), runner.Options{AllowDeletes: true}), "full")
	w.want("select id, n from m.q", "10,6 5,5")
}

func TestARandomValueThatIsNotComputedIsNoObstacle(t *testing.T) {
	w := newWorld(t)
	w.pairs("(1, 'a'), (2, 'a')")
	w.define("stg.t", "select uuid() as n, *, gen_random_uuid()::varchar as loaded_at from s.t", view)
	for _, sql := range []string{
		"select *, n::varchar as copy from stg.t",
		"from stg.t where n::varchar < '8'",
		"from stg.t qualify row_number() over (partition by v order by n) = 1",
		"from stg.t order by loaded_at limit 1",
		"select 1 as n, *, now() as loaded_at from s.t using sample 1",
	} {
		w.define("m.p", sql, numberedByID)
		w.wantValidation("gives other rows each time")
	}
	w.define("m.p", "from stg.t", numberedByID)
	w.run("initial")
	first := w.rows("select loaded_at from m.p where id = 1")
	w.pairs("(0, 'a'), (1, 'a'), (2, 'b')")
	w.wantChange(w.run("incremental")[0], 2, 1, "")
	w.want("select id, n from m.p", "0,3 1,1 2,2")
	w.want("select count(distinct loaded_at), max(loaded_at) filter (id = 1) from m.p", "3,"+first)
	w.verify()
}

func TestAKeyAloneRefusesRepeats(t *testing.T) {
	w := newWorld(t)
	w.define("m.p", "from s.t", object{"key": "id", "refresh_mode": "incremental"})
	w.pairs("(1, 'a'), (2, 'a')")
	w.run("initial")
	w.pairs("(1, 'b'), (2, 'a')")
	w.wantChange(w.run("incremental")[0], 1, 1, "")
	w.pairs("(1, 'b'), (2, 'a'), (2, 'b')")
	w.wantRefused("key: (id) is repeated for 1 key")
}

func TestABackfillReplacesAFrozenRowWhoseKeyHasANewOne(t *testing.T) {
	w := newWorld(t)
	w.define("m.p", numberedSQL, numberedByID, object{"frozen_where": "v = 'closed'"})
	w.pairs("(1, 'closed'), (2, 'open')")
	w.run("initial")
	w.pairs("(1, 'open'), (2, 'open')")
	w.wantRefused("a frozen row counts too, and a backfill of its range")

	ranged := whole("m.p")
	ranged.Column, ranged.From, ranged.To = "n", "0", "5"
	p := w.open()
	err := backfill.Run(t.Context(), p, ranged, w.collect(new(reports)))
	if p.Close(); !strings.Contains(fmt.Sprint(err), "column n of m.p is a stamp or the identity") {
		t.Errorf("a range of the identity gives: %v", err)
	}
	ranged.Column, ranged.From, ranged.To = "v", "c", "d"
	w.wantChange(w.expect(w.backfill(t.Context(), ranged), "incremental")[0], 1, 1, "backfill")
	w.want("select id, v, n from m.p", "1,open,1 2,open,2")
}

func TestOneNewRowWritesOneRow(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	const source = "select range * 2 as id, 'a' as v from range(200000)"
	w.set("s.t", source)
	w.define("m.p", numberedSQL, numberedByID)
	w.define("m.h", "from s.t", historyByID)
	w.runOn(1, "initial initial")
	w.set("s.t", source+" union all select 400001, 'b'")
	for _, report := range w.runOn(2, "incremental incremental") {
		if w.wantChange(report, 1, 0, ""); report.RowsRead > 100 {
			t.Errorf("%s read %d rows", report.Table, report.RowsRead)
		}
	}
	p := w.open()
	defer p.Close()
	for _, operator := range must(inspect.Explain(t.Context(), p, "m.p"))[0].Operators {
		if operator.Name == "window" || operator.Name == "clock" {
			t.Errorf("the plan has a %s", operator.Name)
		}
	}
}

func TestStampsChangeOnlyWithTheirRows(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.define("stg.t", "select *, current_timestamp::timestamp as loaded_at from s.t", view)
	tables := []string{
		"from stg.t",
		"select distinct * from stg.t",
		"select id, max(v) as v, now() as loaded_at from s.t group by 1, 3",
		"from stg.t where id < 2 union all from stg.t where id >= 2",
		"select a.id, b.v, a.loaded_at from stg.t a left join s.t b using (id)",
		"from (select distinct * from stg.t) qualify row_number() over (partition by id order by v) = 1",
		// It is the upstream table's stamp, which is a column like any other here.
		"select id, v, max(loaded_at) over () as loaded_at from m.t0",
	}
	for i, sql := range tables {
		w.define(fmt.Sprint("m.t", i), sql, object{"stamps": "loaded_at", "refresh_mode": "incremental"})
	}
	each := func(action string) string { return strings.TrimSpace(strings.Repeat(action+" ", len(tables))) }
	w.pairs("(1, 'a'), (2, 'a'), (3, 'a')")
	w.runOn(1, each("initial"))
	for _, report := range w.runOn(2, each("no_change")) {
		w.wantChange(report, 0, 0, "no source changed")
	}
	w.pairs("(1, 'a'), (2, 'b'), (4, 'a')")
	w.runOn(3, each("incremental"))
	for i := range tables {
		w.want(fmt.Sprint("select id, v, day(loaded_at) from m.t", i), "1,a,1 2,b,3 4,a,3")
	}
	w.pairs("(1, 'a'), (1, 'a'), (2, 'b')")
	w.try(t.Context(), inJanuary(4))
	w.want("select id, day(loaded_at) from m.t0", "1,1 1,4 2,3")
	w.verify()
}

func TestAStampIsNoConstantWhereItDecidesRows(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.pairs("(1, 'a'), (2, 'a'), (3, 'a')")
	w.define("m.recent", "from (select id, now() as loaded_at from s.t) where id >= day(loaded_at)",
		object{"stamps": "loaded_at", "key": "id"})
	w.define("m.padded", "select a.id, loaded_at from s.t a left join (select id, now() as loaded_at from s.t "+
		"where id = 1) b using (id)", object{"stamps": "loaded_at", "key": "id"})
	w.define("m.frozen", "select id, v, now() as loaded_at from s.t",
		object{"stamps": "loaded_at", "key": "id", "identity": "n", "frozen_where": "id < 2"})
	w.try(t.Context(), inJanuary(1))
	w.pairs("(2, 'b'), (3, 'a'), (1, 'b')")
	w.try(t.Context(), inJanuary(2))
	w.backfill(t.Context(), whole("m.frozen"))
	w.want("select id, day(loaded_at) from m.recent", "2,1 3,1")
	w.want("select id, day(loaded_at) from m.padded", "1,1 2,NULL 3,NULL")
	w.want("select id, v, n, day(loaded_at) from m.frozen", "1,a,1,1 2,b,2,2 3,a,3,1")
	w.verify()
}

func TestVerifyFindsFaultsInKeyedTables(t *testing.T) {
	w := newWorld(t)
	w.pairs("(1, 'a'), (2, 'a')")
	w.define("m.h", "from s.t", historyByID, object{"identity": "n"})
	w.runOn(1, "initial")
	for rows, want := range map[string][2]int64{
		"(1, 'a', 1, false), (2, 'a', 2, false), (2, 'old', 2, true)": {0, 0},
		"(1, 'a', 1, false), (2, 'a', 2, true)":                       {1, 0},
		"(1, 'a', 1, false), (2, 'b', 2, false)":                      {1, 1},
		"(1, 'a', 1, false), (2, 'a', 1, false)":                      {0, 2},
	} {
		w.set("m.h", "select id::bigint as id, v, n::bigint as n, timestamptz '2025-01-01' as valid_from, "+
			"if(closed, valid_from, null) as valid_to from (values "+rows+") t(id, v, n, closed)")
		p := w.open()
		w.check(inspect.Verify(t.Context(), p, nil, 0, func(v inspect.Verification) {
			if v.Err != nil || [2]int64{v.Missing, v.Extra} != want {
				t.Errorf("%s: got %v %+v, want missing and extra %v", rows, v.Err, v.Verdict, want)
			}
		}))
		p.Close()
	}
}

func TestRetiredNumbersOutlastUpkeepAndAreNeverGuessed(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.define("m.p", "from s.t", object{
		"key": "id", "identity": "n", "partition_by": "v", "refresh_mode": "incremental",
		"properties": object{"history.expire.max-snapshot-age-ms": "1", "history.expire.min-snapshots-to-keep": "1"},
	})
	for _, rows := range []string{"(1, 'a'), (2, 'b'), (3, 'c')", "(1, 'a'), (2, 'b')", "(1, 'a')", "(1, 'b')"} {
		w.pairs(rows)
		w.try(t.Context(), runner.Options{})
	}
	w.maintain(t.Context())
	w.pairs("(1, 'b'), (3, 'a'), (4, 'a')")
	// The names of the bookkeeping end in a hash of twenty digits.
	files := must(filepath.Glob(w.path("m", "p", "data", "*"+strings.Repeat("[0-9]", 20)+".parquet")))
	refusals := 0
	for _, file := range files {
		w.check(os.Rename(file, file+".away"))
		report := w.try(t.Context(), runner.Options{Force: true})[0]
		if strings.Contains(report.Reason, "the identity values of deleted keys cannot be read") {
			refusals++
		}
		w.check(os.Rename(file+".away", file))
	}
	if refusals != 2 {
		t.Errorf("the loss of %d of %d files was refused, want that of the manifest and its run", refusals, len(files))
	}
	w.try(t.Context(), runner.Options{Force: true})
	w.want("select id, n from m.p", "1,1 3,3 4,4")
}
