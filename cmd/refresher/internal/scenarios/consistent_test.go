package scenarios_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/asof"
	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/testkit/resttest"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

var consistently = asof.Options{Consistent: true}

// wantAsOf is want with options. It must write nothing.
func (w *world) wantAsOf(options asof.Options, sql, want string) {
	w.Helper()
	p := w.open()
	defer p.Close()
	if got, err := queryRowsAsOf(w.readOnly(w.Context()), p, sql, options); err != nil || got != want {
		w.Fatalf("%s\n got: %s %v\nwant: %s", sql, got, err, want)
	}
}

func (w *world) wantNoAnswer(options asof.Options, sql string, parts ...string) {
	w.Helper()
	p := w.open()
	defer p.Close()
	got, err := queryRowsAsOf(w.Context(), p, sql, options)
	if err == nil {
		w.Fatalf("%s gave %s", sql, got)
	}
	w.wantText(err.Error(), parts...)
}

// failing makes the commits of some tables fail. Each is given as in "m/total".
func failing(ctx context.Context, folders ...string) context.Context {
	return store.WithHook(ctx, func(_ context.Context, call store.Call, do func() error) error {
		for _, folder := range folders {
			if call.Op == "write" && strings.Contains(call.Location, "/"+folder+"/") {
				return store.ErrInjected
			}
		}
		return do()
	})
}

func (w *world) runOnly(tables ...string) reports {
	w.Helper()
	return w.try(w.Context(), runner.Options{Tables: tables})
}

const sumAndTotal = "select (select sum(id) from m.detail), total from m.total"

// siblings has two tables that read s.t, one of them through a third.
func siblings(w *world) *world {
	w.numbers("10, 20")
	w.define("m.detail", "select id from s.t where id > 0")
	w.define("m.staged", "select id from s.t where id > 0")
	w.define("m.total", "select sum(id) as total from m.staged")
	return w
}

func TestConsistentReadWhileATableFails(t *testing.T) {
	testenv.LongOnly(t)
	w := siblings(newWorld(t))
	w.define("m.view", "select sum(id) as viewed from m.detail", object{"kind": "view"})
	w.run("initial initial initial")
	for _, numbers := range []string{"10, 20, 490", "10, 20, 490, 1"} {
		w.numbers(numbers)
		w.expect(w.try(failing(t.Context(), "m/total"), runner.Options{}), "incremental incremental failed")
	}
	w.want(sumAndTotal, "521,30")
	w.wantAsOf(consistently, "from m.detail", "1 10 20 490")
	w.check(os.RemoveAll(w.path("_refresher")))
	w.wantAsOf(consistently, sumAndTotal, "30,30")
	w.wantAsOf(consistently, "select viewed, total, (select sum(id) from S.T) from m.view, M.TOTAL", "30,30,30")

	// The source is not needed unless it is named.
	w.foreign("s.t").expire()
	w.wantAsOf(consistently, sumAndTotal, "30,30")
	w.wantNoAnswer(consistently, "from m.total, s.t", "s.t no longer has the snapshot that m.staged rests on")
	w.foreign("m.detail").expire()
	w.wantNoAnswer(consistently, sumAndTotal, "m.detail, m.total", "no common point", "snapshot of s.t",
		"refresher run --force m.detail m.total")
	w.wantAsOf(consistently, "from m.total", "30")
}

func TestConsistentReadOfTablesThatDidNotChange(t *testing.T) {
	testenv.LongOnly(t)
	w := siblings(newWorld(t))
	w.define("m.count", "select count(*) as n from s.t")
	w.run("initial initial initial initial")
	w.numbers("10, 20, 30")
	w.run("incremental incremental incremental incremental")
	const all = "select (select sum(id) from m.detail), total, n from m.total, m.count"

	w.numbers("10, 20, 30, -1")
	w.run("incremental incremental no_change incremental")
	w.wantAsOf(consistently, all, "60,60,4")

	// Each of the source, the table between and a named table is compacted, by us or by another engine.
	w.foreign("s.t").compact()
	w.expect(w.runOnly("m.count"), "no_change")
	w.maintain(t.Context(), "m.staged")
	w.foreign("m.detail").compact()
	for _, table := range []string{"m.count", "m.staged", "m.detail"} {
		w.foreign(table).expire()
	}
	w.check(os.RemoveAll(w.path("_refresher")))
	w.wantAsOf(consistently, all, "60,60,4")
}

func TestConsistentReadSeesThroughAFileThatCameAndWent(t *testing.T) {
	testenv.LongOnly(t)
	w := siblings(newWorld(t))
	w.define("m.count", "select count(*) as n from s.t")
	w.run("initial initial initial initial")
	w.numbers("10, 20, 5")
	w.runOnly("m.staged")
	w.numbers("10, 20, -1")
	w.runOnly("m.total", "m.count")
	w.wantAsOf(consistently, "from m.total, m.count", "30,3")
}

func TestConsistentReadAfterARenameAndAForeignWrite(t *testing.T) {
	testenv.LongOnly(t)
	w := siblings(newWorld(t))
	w.run("initial initial initial")
	w.numbers("10, 20, 30")
	w.runOnly("m.detail")
	w.do("rename m.staged m.cleaned")
	w.tables[1]["name"] = "m.cleaned"
	w.define("m.total", "select sum(id) as total from m.cleaned")
	w.wantAsOf(consistently, sumAndTotal, "30,30")
	w.runOnly("m.total")
	w.foreign("m.detail").append(`[{"id": 1}]`)
	w.wantAsOf(consistently, sumAndTotal, "60,60")
}

func TestConsistentReadOfTablesThatAreNotDefined(t *testing.T) {
	testenv.LongOnly(t)
	w := siblings(newWorld(t))
	w.run("initial initial initial")
	w.tables = w.tables[:1]
	w.numbers("10, 20, 490")
	w.run("incremental")
	w.wantAsOf(consistently, sumAndTotal, "30,30")
	w.wantAsOf(consistently, "select (select sum(id) from s.t), total from m.total", "30,30")
	w.foreign("m.detail").expire()
	w.wantNoAnswer(consistently, sumAndTotal, "no common point", "refresh m.total where it is defined")

	// As the source of a defined table it has its own pace.
	w.define("m.both", "select sum(id) - min(total) as ahead from s.t, m.total")
	w.run("no_change initial")
	w.wantAsOf(consistently, "from m.both, m.total", "490,30")

	// A landed table, and one that another engine has taken over, rest on nothing.
	w.inbox(nil)
	w.deliver("a.csv", "id", "1")
	w.runOnly("m.f")
	w.foreign("m.staged").append(`[{"id": 1}]`)
	w.wantAsOf(consistently,
		"select (select sum(id) from m.staged), (select sum(id) from s.t), count(*) from raw.f_landed", "31,520,1")
}

func TestConsistentReadWhereOnlyTheHeadIsListed(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.useREST(resttest.Services["Nessie"])
	siblings(w).run("initial initial initial")
	w.numbers("10, 20, -1")
	w.run("incremental incremental no_change")
	w.numbers("1")
	w.wantAsOf(consistently, "select (select sum(id) from m.detail), total, (select sum(id) from s.t) from m.total",
		"30,30,29")
}

func TestConsistentReadOfAReleasesSnapshots(t *testing.T) {
	testenv.LongOnly(t)
	for _, binary := range testenv.Releases(t) {
		t.Run(filepath.Base(binary), func(t *testing.T) {
			u := upgrade{siblings(newWorld(t)), binary}
			u.release(0, "run")
			u.numbers("10, 20, 490")
			u.release(0, "run", "m.detail")
			u.wantAsOf(consistently, sumAndTotal, "30,30")
			u.expect(u.runOnly("m.total"), "incremental incremental")
			u.wantAsOf(consistently, sumAndTotal, "520,520")
		})
	}
}

// TestConsistentReadsAmongRacesAndFailures reads after every commit. A second run overtakes each run at one of its
// commits, with newer sources. That also leaves tables which join the two runs' rows.
func TestConsistentReadsAmongRacesAndFailures(t *testing.T) {
	testenv.LongOnly(t)
	w := siblings(newWorld(t))
	w.define("m.gap", "select (select sum(id) from m.detail) - total as gap from m.total")
	w.run("initial initial initial initial")
	folders := []string{"m/detail", "m/staged", "m/total", "m/gap"}
	reader := w.open()
	defer reader.Close()
	var mu sync.Mutex
	var reads, broken int
	const sql = `select (select sum(id) from m.detail) = total and gap = 0, (select sum(id) from s.t where id > 0) = total
		from m.total, m.gap`
	read := func() {
		mu.Lock()
		defer mu.Unlock()
		if got, err := queryRowsAsOf(t.Context(), reader, sql, consistently); got != "true,true" {
			t.Errorf("a consistent read gave %s %v", got, err)
		}
		if reads++; broken == 0 && strings.HasPrefix(must(queryRows(t.Context(), reader, sql)), "false") {
			broken++
		}
	}
	watched := store.WithHook(t.Context(), func(_ context.Context, call store.Call, do func() error) error {
		err := do()
		if commits(call) {
			read()
		}
		return err
	})
	random, version := rand.New(rand.NewPCG(17, 1)), 0
	change := func() {
		version++
		w.numbers(fmt.Sprintf("10, %d, %d", 100*version, -random.IntN(3)))
	}
	for round := range 6 {
		change()
		overtaken, fails := folders[round%len(folders)], folders[random.IntN(len(folders))]
		ctx := before(watched, func(call store.Call) bool {
			return commits(call) && strings.Contains(call.Location, "/"+overtaken+"/")
		}, func() {
			change()
			w.try(failing(watched, fails), runner.Options{})
		})
		w.try(ctx, runner.Options{})
		read()
	}
	if t.Logf("%d reads", reads); broken == 0 {
		t.Error("no plain read broke the invariant, so the test shows nothing")
	}
	change()
	w.try(t.Context(), runner.Options{})
	w.wantAsOf(consistently, "select total, gap from m.total, m.gap", fmt.Sprint(100*version+10, ",0"))
}

func TestPyIcebergReadsConsistentSnapshots(t *testing.T) {
	w := newWorld(t)
	python := w.pyIceberg("file://"+w.path(), nil)
	w.settings["catalog"] = sqlite("catalog.db", "warehouse")
	defineShop(w)
	python("create_shop")
	w.run("initial initial")
	python("change_shop")
	w.runOnly("mart.details")
	p := w.open()
	defer p.Close()
	agree := func(options asof.Options) string {
		all := must(inspect.Snapshots(t.Context(), p, nil, options))
		return strings.TrimSpace(python(fmt.Sprintf("sums_agree:%d:%d", *all[0].ID, *all[1].ID)))
	}
	if got := agree(asof.Options{}) + " " + agree(consistently); got != "False True" {
		t.Errorf("the current snapshots, and the consistent ones, agree: %s", got)
	}
}

func (w *world) committed(table string) time.Time {
	return time.UnixMilli(w.foreign(table).load().CurrentSnapshot().TimestampMs)
}

func TestQueryAtATime(t *testing.T) {
	testenv.LongOnly(t)
	w := siblings(newWorld(t))
	w.inbox(nil)
	w.deliver("1.csv", "a", "1")
	w.run("initial initial initial initial")
	first, landed := w.foreign("m.detail").head(), asof.Options{At: w.committed("raw.f_landed")}
	built := w.committed("m.detail")
	w.numbers("10, 20, 490")
	w.runOnly("m.detail")
	between := w.committed("m.detail")
	w.deliver("2.csv", "a,b", "2,x")
	w.define("m.detail", "select id, 'x' as added from s.t")
	w.runOnly()

	w.wantAsOf(asof.Options{At: between}, sumAndTotal, "520,30")
	w.wantAsOf(asof.Options{At: between, Consistent: true}, sumAndTotal, "30,30")
	w.wantAsOf(asof.Options{At: between.Add(-time.Microsecond)}, "from m.detail", "10 20")
	w.wantAsOf(asof.Options{At: between}, "select epoch_ms(now())", fmt.Sprint(between.UnixMilli()))
	w.wantAsOf(landed, "select *, _file like '%1.csv' from raw.f", "1,true")
	w.wantNoAnswer(asof.Options{At: built.Add(-time.Millisecond)}, "from m.detail",
		"read m.detail as of", "its oldest snapshot is of "+built.UTC().Format(time.RFC3339Nano))

	edited := w.committed("m.detail")
	w.foreign("m.detail").rollBackTo(first)
	w.wantAsOf(asof.Options{At: edited}, "from m.detail", "10,x 20,x 490,x")
	w.wantAsOf(asof.Options{At: edited.Add(time.Hour)}, "from m.detail", "10 20")
	w.foreign("m.total").expire()
	w.wantNoAnswer(asof.Options{At: between}, "from m.total", "its oldest snapshot is of")
}

func TestQueryOfADeltaTableAtATime(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	table := deltaNumbers(w)
	w.define("m.total", "select sum(id) as total from raw.t")
	w.run("initial")
	table.AddColumn("name string")
	table.Commit(table.Header()...)
	table.Append(object{"id": 4, "name": "four"})
	w.wantAsOf(consistently, "select total, sum(id) from m.total, raw.t group by total", "6,6")
	for version, when := range []string{"01-01 10:00", "01-01 11:00", "01-01 12:00", "01-01 13:00"} {
		w.check(os.Chtimes(filepath.Join(table.Folder, table.LogName(version, "json")), time.Time{}, moment(when)))
	}
	at := func(when string) asof.Options { return asof.Options{At: moment(when)} }
	w.wantAsOf(at("01-01 10:59"), "from raw.t", "1 2")
	w.wantAsOf(at("01-01 11:00"), "from raw.t", "1 2 3")
	w.wantAsOf(at("01-01 12:30"), "from raw.t where id > 2", "3,NULL")
	w.wantNoAnswer(at("01-01 09:59"), "from raw.t", "its oldest snapshot is of 2025-01-01T10:00:00Z")

	// A commit that states its time is believed before its file.
	table.Properties["delta.enableInCommitTimestamps"] = "true"
	table.Checkpoint("classic")
	table.Commit(append(table.Header(), object{"commitInfo": object{"inCommitTimestamp": moment("01-01 14:00").UnixMilli()}})...)
	table.Clean(0, 3)
	w.wantNoAnswer(at("01-01 12:30"), "from raw.t", "its oldest snapshot is of 2025-01-01T13:00:00Z")
	p := w.open()
	defer p.Close()
	if s := must(inspect.Snapshots(t.Context(), p, []string{"raw.t"}, at("01-01 14:00")))[0]; *s.ID != 4 || s.Format != "delta" {
		t.Errorf("got version %d of %+v", *s.ID, s)
	}
}
