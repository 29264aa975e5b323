package scenarios_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/admin"
	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

var historyByID = object{"kind": "history", "key": "id", "refresh_mode": "incremental"}

// inJanuary is a run on a day of 2025.
func inJanuary(day int) runner.Options {
	return runner.Options{Now: time.Date(2025, 1, day, 0, 0, 0, 0, time.UTC)}
}

func (w *world) runOn(day int, actions string) reports {
	w.Helper()
	return w.expect(w.try(w.Context(), inJanuary(day)), actions)
}

func (w *world) wantVersions(columns, want string) {
	w.Helper()
	w.want("select "+columns+", day(valid_from), day(valid_to) from m.h", want)
}

func (w *world) wantDropRefused(table, reason string) {
	w.Helper()
	p := w.open()
	defer p.Close()
	if _, err := admin.Drop(w.Context(), p, table, false); !strings.Contains(fmt.Sprint(err), reason) {
		w.Errorf("drop %s: got %v, want %q", table, err, reason)
	}
}

func TestAHistoryKeepsEveryVersion(t *testing.T) {
	w := newWorld(t)
	const sql = "select id, v[1] as plan, v[2] as region from s.t"
	w.define("m.h", sql, historyByID, object{"track": "Plan"})
	w.pairs("(1, 'fn'), (2, 'ps'), (NULL, 'fs')")
	w.runOn(1, "initial")
	w.pairs("(1, 'pn'), (2, 'pw'), (NULL, 'fs')")
	w.wantChange(w.runOn(2, "incremental")[0], 3, 2, "s.t changed")
	w.pairs("(1, 'pn')")
	w.runOn(3, "incremental")
	w.pairs("(1, 'pn'), (2, 'pw')")
	w.runOn(4, "incremental")
	const versions = "1,f,n,1,2 1,p,n,2,NULL 2,p,w,1,3 2,p,w,4,NULL NULL,f,s,1,3"
	w.wantVersions("id, plan, region", versions)
	w.verify()

	w.pairs("(1, 'pn'), (2, 'pw'), (2, 'fw')")
	w.wantRefused("key: (id) is repeated for 1 key", "\n  id=2")
	w.pairs("(1, 'pn'), (2, 'pw')")
	w.check(os.RemoveAll(w.path("_refresher")))
	w.wantChange(w.runOn(5, "full")[0], 0, 0, "")
	w.wantChange(w.expect(w.backfill(t.Context(), whole("m.h")), "full")[0], 0, 0, "backfill")
	ranged := whole("m.h")
	ranged.Column, ranged.From, ranged.To = "id", "0", "5"
	w.wantChange(w.expect(w.backfill(t.Context(), ranged), "incremental")[0], 0, 0, "backfill")

	w.define("m.h", sql)
	w.wantRefused("without kind: history the table would lose 5 irreplaceable rows")
	w.wantDropRefused("m.h", "5 irreplaceable rows of history")
	w.define("m.h", "select id, v[1] as plan from s.t", historyByID)
	w.wantRefused("drops, renames or retypes region")
	w.define("m.h", "select *, 1 as more from ("+sql+")", historyByID, object{"track": "plan"})
	w.run("full")
	w.wantVersions("id, plan, region", versions)
	w.want("select count(more) from m.h", "2")
	w.verify()

	w.define("m.h", "select *, 1 as more from ("+sql+")", historyByID,
		object{"expect": object{"max_delete_fraction": 0.4}})
	w.pairs("(1, 'pn')")
	w.wantRefused("1 of 2 rows would be removed")
}

func TestNoFutureTimeIsWrittenForGood(t *testing.T) {
	w := newWorld(t)
	w.define("m.h", "from s.t", historyByID)
	w.define("m.stamped", "select *, now() as loaded_at from s.t", object{"stamps": "loaded_at"})
	w.define("m.reader", "from m.h")
	future := time.Now().AddDate(30, 0, 0)
	w.pairs("(1, 'a')")
	w.expect(w.try(t.Context(), runner.Options{Now: future}), "skipped skipped skipped")
	w.run("initial initial initial")
	w.pairs("(1, 'b')")
	w.wantChange(w.try(t.Context(), runner.Options{Now: future})[0], 0, 0, "--now is in the future")
	w.clock = func() time.Time { return future }
	w.wantRefused("set the host's clock")
	w.clock = nil
	w.try(t.Context(), runner.Options{Force: true})
	w.want("select v, valid_from <= now() from m.h union all select v, loaded_at <= now() from m.stamped",
		"a,true b,true b,true")
}

func TestAHistoryTakesItsTimesFromAColumn(t *testing.T) {
	w := newWorld(t)
	w.define("m.h", "select id, v[1] as plan, make_date(2025, 1, v[2:]::int) as at_day from s.t", historyByID, object{
		"changed_at": "at_day", "track": "at_day", "hard_deletes": "new_record",
		"valid_to_current": "date '9999-12-31'",
	})
	for i, rows := range []string{
		"(1, 'a3'), (2, 'a3')", "(1, 'b5'), (2, 'b2')", "(1, 'b5')", "(1, 'b5'), (2, 'c7'), (3, 'a1')",
	} {
		w.pairs(rows)
		w.try(t.Context(), inJanuary(10+i))
	}
	w.wantVersions("id, plan, is_deleted",
		"1,a,false,3,5 1,b,false,5,31 2,b,false,3,12 2,b,true,12,13 2,c,false,13,31 3,a,false,1,31")
	w.verify()

	delete(w.tables[0], "valid_to_current")
	w.wantChange(w.runOn(20, "full")[0], 3, 3, "the settings of history")
	w.want("select count(*) from m.h where valid_to is null", "3")
}

func TestARowThatComesBackWithItsOldTimeLeavesAGap(t *testing.T) {
	w := newWorld(t)
	w.define("m.h", "select id, make_date(2025, 1, v::int) as at_day from s.t", historyByID,
		object{"changed_at": "at_day"})
	for i, rows := range []string{"(1, '3'), (2, '3'), (3, '3')", "(1, '3')", "(1, '3'), (2, '3'), (3, '17')"} {
		w.pairs(rows)
		w.try(t.Context(), inJanuary(10+5*i))
	}
	w.wantVersions("id", "1,3,NULL 2,20,NULL 2,3,15 3,17,NULL 3,3,15")
}

func TestAHistoryThatIgnoresDeletesStillFindsRepeats(t *testing.T) {
	w := newWorld(t)
	w.define("m.h", "from s.t", historyByID, object{"hard_deletes": "ignore"})
	w.pairs("(1, 'a'), (2, 'a'), (3, 'a')")
	w.runOn(1, "initial")
	w.pairs("(1, 'a')")
	w.wantChange(w.runOn(2, "incremental")[0], 0, 0, "")
	w.verify()
	w.pairs("(1, 'a'), (2, 'a'), (3, 'b')")
	w.runOn(3, "incremental")
	w.wantVersions("id, v", "1,a,1,NULL 2,a,1,NULL 3,a,1,3 3,b,3,NULL")
	w.pairs("(1, 'a'), (2, 'a'), (3, 'b'), (3, 'c')")
	w.wantRefused("is repeated for 1 key")
}

func TestAHistoryStartsFromADbtSnapshot(t *testing.T) {
	w := newWorld(t)
	const snapshot = `select id, v, 'x' as dbt_scd_id, make_date(2025, 1, since)::timestamp as dbt_valid_from,
		coalesce(make_date(2025, 1, until), '9999-12-31')::timestamp as dbt_valid_to, gone as dbt_is_deleted %s
		from (values (1, 'a', 1, 2, 'False'), (1, 'b', 2, NULL, 'False'), (2, 'a', 1, NULL, 'False'),
		(3, 'a', 1, 3, 'False'), (3, 'a', 3, NULL, 'True')) t(id, v, since, until, gone)`
	w.set("snap.wide", fmt.Sprintf(snapshot, ", 1 as more"))
	w.set("snap.t", fmt.Sprintf(snapshot, ""))
	w.pairs("(1, 'b'), (2, 'c'), (4, 'a')")
	w.define("m.h", "from s.t", historyByID, object{"start_from": "snap.wide"})
	w.wantValidation("has columns that the query lacks: more")
	w.wantRefused("has columns that the query lacks: more")
	w.define("m.h", "from s.t", historyByID, object{"start_from": "snap.t"})
	w.runOn(9, "initial")
	w.wantVersions("id, v", "1,a,1,2 1,b,2,NULL 2,a,1,9 2,c,9,NULL 3,a,1,3 4,a,9,NULL")
	w.pairs("(1, 'b'), (2, 'c')")
	w.wantChange(w.runOn(10, "incremental")[0], 1, 1, "")
	w.verify()
}

func TestAHistoryTakesOverADbtSnapshotInPlace(t *testing.T) {
	w := newWorld(t)
	w.pairs("(1, 'b'), (2, 'c'), (4, 'a')")
	inPlace := object{"start_from": "M.H", "identity": "n", "expect": object{"unique": []string{"id", "valid_from"}}}
	w.define("m.h", "from s.t", historyByID, inPlace)
	w.wantRefused("the catalog has no table M.H to take over")
	w.set("m.h", `select id::bigint as id, v, 'x' as dbt_scd_id, make_date(2025, 1, since)::timestamp as dbt_valid_from,
		make_date(2025, 1, until)::timestamp as dbt_valid_to
		from (values (1, 'a', 1, 2), (1, 'b', 2, NULL), (2, 'a', 1, NULL), (3, 'a', 1, 3)) t(id, v, since, until)`)
	w.define("m.h", "from s.t", historyByID)
	w.wantRefused("refresher did not create it", "start_from: m.h")
	w.define("m.h", "select id, length(v) as v from s.t", historyByID, inPlace)
	w.wantRefused("the query has another type than M.H for v")
	w.wantDropRefused("m.h", "m.h")

	w.define("m.h", "from s.t", historyByID, inPlace)
	w.define("m.current", "select id, v, n from m.h where valid_to is null")
	if got := w.validate(); got != "" {
		t.Errorf("validate says: %s", got)
	}
	w.wantChange(w.runOn(9, "initial initial")[0], 6, 4, "")
	w.pairs("(1, 'b'), (2, 'c')")
	w.wantChange(w.runOn(10, "incremental incremental")[0], 1, 1, "")
	w.maintain(t.Context())
	w.wantVersions("id, v", "1,a,1,2 1,b,2,NULL 2,a,1,9 2,c,9,NULL 3,a,1,3 4,a,9,10")
	w.want("from m.current", "1,b,1 2,c,2")
	if got := w.validate(); got != "" {
		t.Errorf("validate says: %s", got)
	}

	w.define("m.current", "from s.t", historyByID, object{"start_from": "m.h"})
	w.wantValidation("start_from has no effect")
}

func TestADbtHistoryRewritesAVersionOnlyToCloseIt(t *testing.T) {
	w := newWorld(t)
	w.define("m.h", "select id, v[1] as plan, v[2] as region from s.t", historyByID,
		object{"track": "plan", "hard_deletes": "new_record"})
	for i, rows := range []string{"(1, 'an'), (2, 'an')", "(1, 'as')"} {
		w.pairs(rows)
		c := w.config()
		h := &c.Tables[0].History
		h.Dbt, h.ScdID, h.UpdatedAt = true, "dbt_scd_id", "dbt_updated_at"
		p := must(project.Open(t.Context(), c, project.Surroundings{}))
		var all reports
		w.check(runner.Run(t.Context(), p, inJanuary(1+i), w.collect(&all)))
		w.check(inspect.Verify(t.Context(), p, nil, 0, func(v inspect.Verification) {
			if v.Err != nil || !v.Equal() {
				t.Errorf("verify: %v %+v after %+v", v.Err, v.Verdict, all)
			}
		}))
		p.Close()
	}
	w.wantVersions("id, region, is_deleted, dbt_scd_id = md5(id || '|2025-01-01 00:00:00'), day(dbt_updated_at)",
		"1,n,False,true,1,1,NULL 2,n,False,true,1,1,2 2,n,True,false,2,2,NULL")
}

// TestRandomHistories follows a model through changes, some of which a rebuild takes in.
func TestRandomHistories(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.define("m.h", "select id, max(v) as v from s.t group by id", historyByID, object{"identity": "n"})
	random := rand.New(rand.NewPCG(16, 1))
	var closed []string
	open, numbers := map[int][2]int{}, map[int]int{}
	for day := 1; day <= 8; day++ {
		rows, versions := []string{"(0, 0)"}, []string{}
		for id := range 6 {
			v := random.IntN(3) - 1
			if id == 0 {
				v = 0
			}
			if was, has := open[id]; has && was[0] != v {
				closed = append(closed, fmt.Sprintf("%d,%d,%d,%d,%d", id, was[0], numbers[id], was[1], day))
				delete(open, id)
			}
			if v < 0 {
				continue
			}
			if _, has := open[id]; !has {
				open[id] = [2]int{v, day}
			}
			if numbers[id] == 0 {
				numbers[id] = len(numbers) + 1
			}
			rows = append(rows, fmt.Sprintf("(%d, %d)", id, v))
			versions = append(versions, fmt.Sprintf("%d,%d,%d,%d,NULL", id, v, numbers[id], open[id][1]))
		}
		w.pairs(strings.Join(rows, ", "))
		switch {
		case day == 1:
			w.runOn(day, "initial")
		case day%4 == 0:
			w.check(os.RemoveAll(w.path("_refresher")))
			w.runOn(day, "full")
		default:
			w.runOn(day, "incremental")
		}
		w.wantVersions("id, v, n", strings.Join(slices.Sorted(slices.Values(append(versions, closed...))), " "))
	}
	w.verify()
}

func TestMistakesInKeyedTables(t *testing.T) {
	w := newWorld(t)
	w.pairs("(1, 'a')")
	for want, keys := range map[string]object{
		`key: the table has no column "ids"`:           {"kind": "history", "key": "ids"},
		"identity: id is a column of the key":          {"key": "id", "identity": "ID"},
		"stamps: id is the identity, or a column":      {"key": "id", "stamps": "id"},
		"stamps: the query has no other column":        {"stamps": []string{"id", "v"}},
		"changed_at: v is not a date":                  {"kind": "history", "key": "id", "changed_at": "v"},
		"a history adds the column V":                  {"kind": "history", "key": "id", "valid_to": "V"},
		"valid_to_current: it must be a constant time": {"kind": "history", "key": "id", "valid_to_current": "now()"},
		"frozen_where: v is a stamp or the identity":   {"stamps": "v", "frozen_where": "v = 'a'"},
		"frozen_where: n is a stamp or the identity":   {"key": "id", "identity": "n", "frozen_where": "n < 9"},
		"track: v is the identity, or a stamp":         {"kind": "history", "key": "id", "track": "v", "stamps": "v"},
	} {
		w.define("m.h", "from s.t", keys)
		if report := w.try(t.Context(), runner.Options{})[0]; !config.IsMistake(report.Err) ||
			!strings.Contains(report.Reason, want) || !strings.Contains(report.Reason, "config.yaml:") {
			t.Errorf("got %q, want the mistake %q", report.Reason, want)
		}
	}
}
