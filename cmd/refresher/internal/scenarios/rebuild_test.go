package scenarios_test

import (
	"os"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/cmd/refresher/internal/admin"
	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/state"
)

func TestEditsCommitOnlyTheDifference(t *testing.T) {
	w := copied(t, "1, 2, 3")
	w.define("m.total", "select sum(id) as total from m.copy")
	w.run("no_change initial")

	w.define("m.copy", "-- all rows\nSELECT  id /* the key */\n\tFROM s.t;\n")
	w.wantNoWrites(func() { w.run("no_change no_change") })
	w.numbers("1, 2, 3, 4")
	w.run("incremental incremental")

	w.define("m.copy", "select id from s.t where id > 1")
	w.wantChange(w.run("full incremental")[0], 0, 1, "the query changed")

	w.set("s.u", "select 4::bigint as id")
	w.define("m.copy", "select id from s.u where id > 1", object{"on_history_lost": "fail"})
	w.wantChange(w.run("full incremental")[0], 0, 2, "the query changed")
	w.want("from m.total", "4")
}

func TestEditEvolvesTheSameTable(t *testing.T) {
	w := newWorld(t)
	w.numbers("1, 2")
	w.define("m.wide", "select id, id::integer as small, 'x' as old from s.t")
	w.define("m.ids", "select id from m.wide")
	w.run("initial initial")
	was := w.foreign("m.wide").load().Metadata()
	w.define("m.wide", "select id, id as small, id * 2 as added from s.t")
	w.wantChange(w.run("full no_change")[1], 0, 0, "")
	w.want("from m.wide", "1,1,2 2,2,4")
	is := w.foreign("m.wide").load().Metadata()
	if is.TableUUID() != was.TableUUID() || len(is.Snapshots()) != 2 || is.CurrentSchema().Field(1).ID != was.CurrentSchema().Field(1).ID {
		t.Errorf("not the same table and column after one commit: %d snapshots, %s", len(is.Snapshots()), is.CurrentSchema())
	}
}

func TestLayoutEditRebuildsNothing(t *testing.T) {
	w := copied(t, "1, 2, 3")
	w.define("m.copy", "select id from s.t", object{"partition_by": "truncate(2, id)", "properties": object{"owner": "shop"}})
	w.expect(w.try(w.withoutData(), runner.Options{}), "no_change")
	stored := w.foreign("m.copy").load()
	if stored.Properties()["owner"] != "shop" || stored.Spec().IsUnpartitioned() {
		t.Errorf("the layout was not applied: %v %v", stored.Properties(), stored.Spec())
	}
	w.numbers("2, 3, 4, 9")
	w.run("incremental")
	w.wantCurrent()
}

func TestFullMode(t *testing.T) {
	w := copied(t, "1, 2", object{"refresh_mode": "full"})
	w.run("no_change")
	w.numbers("2, 3")
	w.wantChange(w.run("full")[0], 1, 1, "refresh_mode is full")
	w.define("m.copy", "select id from s.t")
	w.wantChange(w.run("full")[0], 0, 0, "refresh_mode changed")
	w.numbers("3")
	w.run("incremental")
	w.wantCurrent()
}

func TestTimeZoneChange(t *testing.T) {
	w := newWorld(t)
	w.set("s.t", "select timestamptz '2025-01-01 23:30:00+00' as seen")
	w.define("m.days", "select seen::date as day from s.t")
	w.run("initial")
	w.settings["timezone"] = "Asia/Tokyo"
	w.wantChange(w.run("full")[0], 1, 1, "time zone")
	w.want("from m.days", "2025-01-02")
}

func TestBackfillAppliesAPendingRowOnce(t *testing.T) {
	w := copied(t, "1")
	w.define("m.total", "select sum(id) as total from m.copy")
	w.run("no_change initial")
	w.numbers("1, 2")
	for _, inserted := range []int64{1, 0} {
		all := w.backfill(t.Context(), whole("M.Copy"))
		w.wantChange(w.expect(all, "full")[0], inserted, 0, "backfill")
	}
	w.run("no_change incremental")
	w.want("from m.copy, m.total", "1,3 2,3")
}

func TestAnotherEngineTouchesOurTable(t *testing.T) {
	w := copied(t, "1, 2")
	ours := w.foreign("m.copy")
	w.numbers("2, 3")
	w.run("incremental")

	ours.compact()
	ours.expire()
	w.run("no_change")
	w.numbers("3, 4")
	w.wantChange(w.run("incremental")[0], 1, 1, "")

	earlier := ours.head()
	w.numbers("3, 4, 5")
	w.run("incremental")
	ours.rollBackTo(earlier)
	w.wantChange(w.run("full")[0], 1, 0, "rolled it back")

	ours.append(`[{"id": 99}]`)
	w.wantChange(w.run("full")[0], 0, 1, "another engine wrote")

	ours.alter(func(u *table.UpdateSchema) *table.UpdateSchema {
		return u.AddColumn([]string{"note"}, iceberg.PrimitiveTypes.String, "", false, nil)
	})
	w.wantChange(w.run("full")[0], 0, 0, "columns differ")
	w.want("from m.copy", "3 4 5")

	ours.drop()
	w.run("initial")
	w.wantCurrent()
}

func TestVerifyShowsDifferingRows(t *testing.T) {
	w := copied(t, "1, 2")
	w.numbers("5")
	w.verify()
	w.foreign("m.copy").append(`[{"id": 2}, {"id": 2}]`)
	w.foreign("m.copy").deleteEqual("id", `[{"id": 1}]`)
	p := w.open()
	defer p.Close()
	var got inspect.Verification
	w.check(inspect.Verify(t.Context(), p, nil, 0, func(v inspect.Verification) { got = v }))
	if got.Err != nil || got.Missing != 1 || got.Extra != 2 || len(got.Samples) != 2 {
		t.Errorf("got %v, %+v", got.Err, got.Verdict)
	}
}

func TestSomeoneElsesTableIsNeverWritten(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	w.set("m.theirs", "select 7 as id")
	w.define("M.Theirs", "select id from s.t")
	w.wantNoWrites(func() {
		w.wantChange(w.run("failed")[0], 0, 0, "did not create it")
		w.expect(w.backfill(t.Context(), whole()), "failed")
		p := w.open()
		defer p.Close()
		if _, err := admin.Drop(t.Context(), p, "m.theirs", false); err == nil || w.maintain(t.Context())[0].Err == nil {
			t.Error("drop or maintain accepted the table")
		}
	})
}

func TestDamagedState(t *testing.T) {
	damages := map[string]func(path string, data []byte) error{
		"missing":   func(path string, _ []byte) error { return os.Remove(path) },
		"truncated": func(path string, data []byte) error { return os.WriteFile(path, data[:len(data)/2], 0o644) },
		"flipped": func(path string, data []byte) error {
			for i := 4; i < len(data); i += 61 {
				data[i] ^= 1
			}
			return os.WriteFile(path, data, 0o644)
		},
	}
	for _, suffix := range []string{".json", ".parquet"} {
		for name, damage := range damages {
			t.Run(name+suffix, func(t *testing.T) {
				w := newWorld(t)
				w.numbers("1, 2, 3, 4")
				w.define("m.means", "select id % 2 as odd, avg(id) as mean from s.t group by 1")
				w.define("m.top", "select max(mean) as top from m.means")
				w.run("initial initial")
				for path := range w.files(state.Folder(w.path("_refresher"), "m", "means")) {
					if strings.HasSuffix(path, suffix) {
						w.check(damage(path, must(os.ReadFile(path))))
					}
				}
				w.numbers("1, 2, 3, 4, 8")
				w.wantChange(w.run("full incremental")[0], 1, 1, "state is damaged")
				w.numbers("1, 2, 3, 8")
				w.run("incremental incremental")
				w.wantCurrent()
			})
		}
	}
}
