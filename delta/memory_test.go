package delta_test

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/verify"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

func (w *world) refreshContext() context.Context {
	last := cmp.Or(w.try, ctx)
	if w.tuning.frugal {
		tries := 0
		_ = delta.WithinMemory(ctx, func(try context.Context) error {
			if tries++; tries == 1 {
				return kernel.ErrOutOfMemory
			}
			last = try
			return nil
		})
	}
	return last
}

func TestManyColumnsAreRefreshedOnDisk(t *testing.T) {
	columns := []string{"i as k"}
	for c := range 80 {
		columns = append(columns, fmt.Sprintf("i %% %d as c%d", c+1, c))
	}
	w := newWorld(t, "create table t as select "+strings.Join(columns, ", ")+" from range(100) r(i)")
	folder := t.TempDir()
	w.engine, w.tuning.frugal = must(delta.Open(delta.Options{MemoryLimit: 64 << 20, SpillDir: folder})), true
	defer w.engine.Close()
	catalogs := func() int { return len(must(filepath.Glob(filepath.Join(folder, "*", "*.duckdb")))) }
	d := w.mustCreate(t, "select * from t")
	d.step(t, "update t set c3 = 9 where k % 10 = 0")
	if err := w.exec("delete from t where k >= 50"); err != nil {
		t.Fatal(err)
	}
	verdict := func(ctx context.Context) *verify.Verdict {
		return must(verify.Table(ctx, w.engine, d.plan, []zset.Table{w.source([]string{"t"})}, d.stored(), w.now))
	}
	if got, want := verdict(w.refreshContext()), verdict(ctx); got.Extra != 50 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	open := w.engine.Workspace(w.refreshContext(), d.plan)
	during := catalogs()
	if open.Close(); during != 1 || catalogs() != 0 {
		t.Errorf("there were %d catalogs on disk, and %d are left", during, catalogs())
	}
}

func TestOnlyTheFirstTrySpillsEarly(t *testing.T) {
	w := newWorld(t, "create table t(k int)")
	plan := w.mustCreate(t, "select * from t").plan
	engine := must(delta.Open(delta.Options{MemoryLimit: 1 << 30, SpillAbove: 256 << 20}))
	defer engine.Close()
	var limits []string
	_ = delta.WithinMemory(ctx, func(try context.Context) error {
		open := engine.Workspace(try, plan)
		defer open.Close()
		open.EachRow("SELECT current_setting('memory_limit')", func(values []*string) error {
			limits = append(limits, *values[0])
			return nil
		})
		return kernel.ErrOutOfMemory
	})
	want := "256.0 MiB, 1.0 GiB"
	if kernel.CanPage() {
		want += ", 32.0 GiB"
	}
	if got := strings.Join(limits, ", "); got != want {
		t.Errorf("the tries had %s", got)
	}
}

func TestLongRowsAreRefreshedFrugally(t *testing.T) {
	w := newWorld(t, "create table t as select i as k, repeat(md5(i::varchar), 64) as v from range(4500) r(i)")
	w.engine = must(delta.Open(delta.Options{MemoryLimit: 64 << 20}))
	defer w.engine.Close()
	d := w.mustCreate(t, "select * from t")
	for _, step := range []struct {
		commit   string
		strategy delta.Strategy
		tries    int
	}{
		{"delete from t where k = 7", delta.Incremental, 1},
		{"update t set v = v || 'x' where k % 2 = 0", delta.Incremental, 2},
		{"insert into t from t where k < 10", delta.Recompute, 2},
	} {
		tries := 0
		err := delta.WithinMemory(ctx, func(try context.Context) (err error) {
			if tries++; tries == 1 {
				err = w.exec(step.commit)
			}
			if w.try = try; err == nil {
				_, err = d.refreshBy(step.strategy)
			}
			return err
		})
		if err != nil || tries != step.tries {
			t.Fatalf("%s: got %v after %d tries", step.commit, err, tries)
		}
		d.mustEqual(t)
	}
}

func TestWhatCannotSpillIsRefreshedInPagedMemory(t *testing.T) {
	testenv.LongOnly(t)
	if !kernel.CanPage() {
		t.Skip("there is no paged memory on this system")
	}
	const long = "create table t as select i as k, i % 20 as g, repeat(md5(i::varchar), 700) as v from range(300) r(i)"
	for _, c := range []struct {
		source, query string
		// The frugal try is left out if the source's rows are very long.
		tries int
	}{
		{long, "select *, lag(k) over (partition by g order by k) as previous from t", 2},
		{long, "select * from t qualify row_number() over (partition by g order by k desc) <= 9", 2},
		{"create table t as select i as k, i % 50 as g from range(1500) r(i)",
			"select g, length(string_agg(repeat(md5(k::varchar), 700), ',' order by k)) as n from t group by g", 3},
	} {
		w := newWorld(t, c.source)
		d := w.mustCreate(t, c.query)
		w.engine = must(delta.Open(delta.Options{MemoryLimit: 24 << 20}))
		if err := w.exec("update t set k = k + 10000 where k % 3 > 0"); err != nil {
			t.Fatal(err)
		}
		tries := 0
		err := delta.WithinMemory(ctx, func(try context.Context) (err error) {
			tries, w.try = tries+1, try
			_, err = d.refreshBy(delta.Incremental)
			return err
		})
		if err != nil || tries != c.tries {
			t.Fatalf("%s: got %v after %d tries", c.query, err, tries)
		}
		d.mustEqual(t)
		w.engine.Close()
	}
}
