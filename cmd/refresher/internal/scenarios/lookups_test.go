package scenarios_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/testkit/testenv"
	"github.com/refresher/refresher/lake"
)

// populationSize is so many that ten keys, at a row group of state each, are a few per cent of them.
func populationSize() int {
	if testenv.Long() {
		return 1_000_000
	}
	return 200_000
}

// people has tables whose keys are in no order, but for the ids. Each visit is by one person.
type people struct {
	*world
	size int
}

const personKeys = `'User' || hash(p) || '@example.com' as email, md5(p::text)::uuid as token,
	(hash(p) >> 1)::bigint as hashed`

func (p people) persons(from, to int) string {
	return fmt.Sprintf("select p as id, %s, 'c' || p %% 20 as country from range(%d, %d) r(p)", personKeys, from, to)
}

// visits leaves the last few to persons who are still to come.
func (p people) visits(from, to int) string {
	return fmt.Sprintf(`select i as visit, p::text as person, %s, i %% 100 as seconds
		from (select i, (i * 7919 %% %d)::bigint as p from range(%d, %d) r(i))`, personKeys, p.size+5, from, to)
}

func newPeople(t *testing.T, size int) people {
	p := people{newWorld(t), size}
	p.layouts["s.persons"] = lake.Layout{ClusterBy: []string{"id"}}
	p.layouts["s.visits"] = lake.Layout{ClusterBy: []string{"visit"}}
	p.set("s.persons", p.persons(0, size))
	p.set("s.visits", p.visits(0, size))
	return p
}

// add appends the rows of a query to a table.
func (w *world) add(name, sql string) {
	w.Helper()
	w.foreign(name).append(w.rows("select json_group_array(to_json(t)) from (" + sql + ") t"))
}

func (w *world) runAll(action string) reports {
	w.Helper()
	return w.run(strings.TrimSpace(strings.Repeat(action+" ", len(w.tables))))
}

// wantReads refreshes all tables, each of which may read so many rows.
func (w *world) wantReads(most int) {
	w.Helper()
	for _, report := range w.runAll("incremental") {
		w.Logf("%s read %d rows, in %d requests", report.Table, report.RowsRead, report.Requests)
		if report.RowsRead > int64(most) {
			w.Errorf("%s read %d rows, want at most %d", report.Table, report.RowsRead, most)
		}
	}
}

func (w *world) stateFiles(folder string) []string {
	return must(filepath.Glob(w.path("_refresher", folder, "*.parquet")))
}

func TestLookupsAreIndexedFromTheFirstBuild(t *testing.T) {
	testenv.LongOnly(t)
	p := newPeople(t, populationSize())
	const totals = "select country, sum(seconds) as seconds from s.visits v "
	for name, sql := range map[string]string{
		"email":  totals + "join s.persons p on lower(v.email) = lower(p.email) group by all",
		"text":   totals + "join s.persons p on v.person = p.id::varchar group by all",
		"long":   totals + "join s.persons using (hashed) group by all",
		"uuid":   "select visit, country from s.visits join s.persons using (token)",
		"hashed": totals + "left join s.persons p on v.hashed % 1000000007 = p.hashed % 1000000007 group by all",
		"latest": `select seconds, count(*) as persons from (from s.visits
			qualify row_number() over (partition by token order by visit desc) = 1) group by all`,
	} {
		p.define("m."+name, sql)
	}
	for _, report := range p.runAll("initial") {
		t.Logf("%s wrote %d bytes in %d ms", report.Table, report.BytesWritten, report.DurationMS)
	}
	// The left join's ten keys are looked up twice: among the persons, and among their counts.
	most := max(p.size/20, 12_000)
	p.add("s.visits", p.visits(p.size+5, p.size+15))
	p.add("s.persons", p.persons(2*p.size, 2*p.size+1))
	p.wantReads(most)
	p.add("s.persons", p.persons(p.size, p.size+10))
	p.add("s.visits", p.visits(p.size+15, p.size+16))
	p.wantReads(most)
	p.verify()
	if own := p.stateFiles("m.uuid*"); len(own) > 0 {
		t.Errorf("a join on plain columns has %d files of its own, and does not share its indexes", len(own))
	}
}

func TestABackfillSharesItsIndexes(t *testing.T) {
	s := newStar(t, 1)
	s.expect(s.backfill(t.Context(), whole("m.t0")), "full")
	s.step(true)
	if own := s.stateFiles("m.*"); len(own) > 0 {
		t.Errorf("the table has an index of its own: %q", own)
	}
}

func TestNoIndexWhereNoneIsNeeded(t *testing.T) {
	w := newWorld(t)
	w.layouts["s.sorted"] = lake.Layout{ClusterBy: []string{"k"}}
	w.layouts["s.buckets"] = lake.Layout{ClusterBy: []string{"v"}, PartitionBy: []string{"bucket(8, k)"}}
	w.set("s.sorted", "select i as k, i % 7 as few from range(40000) r(i)")
	w.set("s.buckets", "select i * 7919 % 40000 as k, i as v from range(40000) r(i)")
	w.set("s.small", "select md5(i::text) as name, i::text as k, i % 7 as few from range(1000) r(i)")
	w.define("m.pruned", "select v from s.sorted join s.buckets using (k)")
	w.define("m.shifted", "select name from s.sorted a join s.small b on a.k + 1 = b.k::bigint")
	w.define("m.small", "select a.k from s.small a join s.small b on upper(a.name) = upper(b.name)")
	w.define("m.few", "select a.k from s.sorted a join (from s.small where k = '1') using (few)")
	w.runAll("initial")
	if files := append(w.stateFiles("m.*"), w.stateFiles("_shared/*")...); len(files) > 0 {
		t.Errorf("there are indexes: %q", files)
	}
}

func TestAComputedKeyIsIndexedOnceItsSourceHasGrown(t *testing.T) {
	p := newPeople(t, 100)
	p.define("m.t", "select visit, id from s.visits v join s.persons p on lower(v.email) = lower(p.email)")
	p.run("initial")
	p.set("s.persons", p.persons(0, 40_000))
	p.run("incremental")
	p.add("s.visits", p.visits(100, 101))
	p.run("incremental")
	p.add("s.visits", p.visits(101, 102))
	p.wantReads(1000)
	p.verify()
}

// dataRead lists the data files of a source that do reads.
func (w *world) dataRead(source string, do func(ctx context.Context)) (files []string) {
	var mu sync.Mutex
	do(store.WithHook(w.Context(), func(_ context.Context, call store.Call, next func() error) error {
		if strings.Contains(call.Location, source) && strings.HasSuffix(call.Location, ".parquet") {
			mu.Lock()
			files = append(files, call.Location)
			mu.Unlock()
		}
		return next()
	}))
	return slices.Compact(slices.Sorted(slices.Values(files)))
}

func TestRecomputesReadOnlyTheFilesThatCanMatch(t *testing.T) {
	w := newWorld(t)
	w.layouts["s.t"] = lake.Layout{PartitionBy: []string{"p"}}
	w.set("s.t", "select i % 10 as p, i as v from range(1000) r(i)")
	const sql = "select sum(v) as s from s.t where p = 3 union all select count(*) from s.t where p in (3, 7)"
	w.define("m.auto", sql)
	w.run("initial")
	w.define("m.full", sql, object{"refresh_mode": "full"})
	for _, c := range []struct {
		name string
		do   func(ctx context.Context, p *project.Project)
	}{
		{"a full refresh", func(ctx context.Context, _ *project.Project) {
			w.expect(w.try(ctx, runner.Options{}), "no_change initial")
		}},
		{"query", func(ctx context.Context, p *project.Project) {
			if rows := must(queryRows(ctx, p, sql)); rows != "200 49800" {
				t.Errorf("query gave %s", rows)
			}
		}},
		{"verify", func(ctx context.Context, p *project.Project) {
			w.check(inspect.Verify(ctx, p, nil, 0, func(v inspect.Verification) {
				if v.Err != nil || !v.Equal() {
					t.Errorf("verify %s: %v %+v", v.Table, v.Err, v.Verdict)
				}
			}))
		}},
	} {
		p := w.open()
		if files := w.dataRead("/s/t/", func(ctx context.Context) { c.do(ctx, p) }); len(files) != 2 {
			t.Errorf("%s read %d of the 10 files, want 2", c.name, len(files))
		}
		p.Close()
	}
}

// overwrite replaces all of a table's files by one with the rows of s.next, as a copy-on-write update does.
func (f foreign) overwrite(sql string) {
	f.Helper()
	f.set("s.next", sql)
	schema := must(table.SchemaToArrowSchema(f.load().Schema(), nil, true, false))
	next := must(f.foreign("s.next").load().Scan().ToArrowTable(f.Context()))
	f.commit(func(t *table.Transaction) error {
		var columns []arrow.Column
		for i, field := range schema.Fields() {
			columns = append(columns, *arrow.NewColumn(field, next.Column(i).Data()))
		}
		return t.OverwriteTable(f.Context(), array.NewTable(schema, columns, next.NumRows()), 1<<16, nil)
	})
}

func TestRewrittenFilesDoNotCountAsChanged(t *testing.T) {
	testenv.LongOnly(t)
	w, size := newWorld(t), populationSize()
	rows := func(changed int) string {
		const sql = "select i as id, i // 1000 as day, i %% 7 + (i < %d)::bigint as v from range(%d) r(i)"
		return fmt.Sprintf(sql, changed, size)
	}
	w.set("s.t", rows(0))
	w.define("m.total", "select day, sum(v) as v, count(distinct id % 3) as kinds from s.t group by day")
	w.define("m.latest", "select id, v from s.t where day = (select max(day) from s.t)")
	w.runAll("initial")
	w.add("s.t", fmt.Sprintf("select %d + i as id, %d as day, 1 as v from range(10) r(i)", size, size))
	w.wantReads(max(size/20, 12_000))

	w.foreign("s.t").overwrite(rows(10))
	w.runAll("incremental")
	// Only reading the files shows that all of their rows changed.
	w.foreign("s.t").overwrite(rows(size))
	for _, report := range w.runAll("full") {
		if !strings.Contains(report.Reason, "recomputing costs less") || report.Fallback != "" {
			t.Errorf("%s was recomputed because %s, with the fallback %q", report.Table, report.Reason, report.Fallback)
		}
	}
	w.verify()
}

func TestALookupSkipsTheManifestsThatCannotMatch(t *testing.T) {
	const manifests = 80
	w := newWorld(t)
	w.set("s.t", "select -1::bigint as id, 'first' as name")
	w.set("s.keys", "select 0::bigint as id")
	grow := func(from, to int) {
		for i := from; i < to; i++ {
			w.foreign("s.t").append(fmt.Sprintf(`[{"id": %d, "name": "a"}, {"id": %d, "name": "b"}]`, 2*i, 2*i+1))
		}
	}
	// lookUp adds a key, and counts the manifests of s.t that the refresh reads.
	lookUp := func(id int) (read int64) {
		w.foreign("s.keys").append(fmt.Sprintf(`[{"id": %d}]`, id))
		counting := store.WithHook(t.Context(), func(_ context.Context, call store.Call, do func() error) error {
			if strings.Contains(call.Location, "/s/t/") && strings.HasSuffix(call.Location, ".avro") {
				atomic.AddInt64(&read, 1)
			}
			return do()
		})
		w.wantChange(w.expect(w.try(counting, runner.Options{}), "incremental")[0], 1, 0, "")
		return read
	}
	grow(0, manifests)
	w.define("m.t", "select id, name from s.t join s.keys using (id)")
	w.run("initial")
	if read := lookUp(7); read > 2 {
		t.Errorf("the first lookup read %d manifests and lists", read)
	}
	grow(manifests, manifests+2)
	if read := lookUp(2*manifests + 1); read > 4 {
		t.Errorf("after two appends, a lookup read %d manifests and lists", read)
	}

	cache := must(filepath.Glob(w.path("_refresher", "_shared", "_bounds", "*")))[0]
	narrowed := bytes.ReplaceAll(must(os.ReadFile(cache)), []byte(`"int":9}`), []byte(`"int":8}`))
	w.check(os.WriteFile(cache, narrowed, 0o644))
	if damaged, mended := lookUp(9), lookUp(11); damaged < manifests || mended > 2 {
		t.Errorf("lookups read %d manifests with a damaged cache, and then %d", damaged, mended)
	}
	w.verify()

	w.check(os.Chtimes(cache, time.Time{}, time.Now().AddDate(0, 0, -40)))
	w.maintain(t.Context())
	if _, err := os.Stat(cache); err == nil {
		t.Error("maintain left a cache that is 40 days old")
	}
}
