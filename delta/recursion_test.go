package delta_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/testkit/testenv"
	"github.com/refresher/refresher/planner"
	"github.com/refresher/refresher/state"
)

// recursions read the edges a → b of t and u, which have cycles, and the nodes of v.
var recursions = []string{
	"select a, b from {t|v} union select r.a, e.b from r join $edges e on r.b = e.a",
	"select a, b from v union select e.b, r.a from $edges e, r where e.a is not distinct from r.a",
	"select a, b from v union select {|distinct} e.b, (r.b + e.q) % 3 from r join $edges e on e.a {=|=|<} r.a",
	"select a, b from v union select b, q from $edges e where a in (select a from r)",
	"select a, b from v union select e.b, u.q from r join $edges e on e.a = r.a join u on u.a = e.b",
	"select a, b / 2 from v union select e.b, e.q / 2 from r join $edges e on e.a = r.a",
	"select a, 0 from v union all select e.b, r.b + 1 from r join $edges e on e.a = r.a::bigint where r.b < 3",
	"select a, 1 from v union all select e.b, r.b * (e.q + 2) from r join $edges e on e.a = r.a and e.a < e.b",
	"select a, q from v union all select e.b, e.q from r join $edges e on e.a = r.a and e.a < e.b",
	"select a, [a] from v union all select e.b, list_append(r.b, e.b) from r join $edges e on e.a = r.a " +
		"where not list_contains(r.b, e.b)",
	"select a, b from v union {|all} select u.b, x.s from (select e.b, r.b + e.q as s from r join $edges e " +
		"on e.a = r.a and e.a < e.b) x join u on u.a = x.b and u.b >= u.a and x.s + u.q < 7",
	"select a, b from v union {|all} select a + 1, unnest([b, 1]) from r where a {in (select a from t)|< 3}",
}

func randomRecursion(rng *rand.Rand) string {
	const edges = "{t|t|t|(from t union all from u)|(select a, b, max(q) as q from t group by all)|" +
		"(select t.a, coalesce(u.b, t.b) as b, t.q from t left join u on u.a = t.b and u.q = 1)}"
	return expand(rng, "with recursive r(a, b) as ("+strings.ReplaceAll(oneOf(rng, recursions), "$edges", edges)+") "+
		"{from r|from r|select a, count(*) as n, max(b) as b from r group by a|"+
		"select r.b, u.q from r join u using (a)}")
}

func randomEdges(rng *rand.Rand, table string, rows int) string {
	const node = "{0|1|2|3|4|5|1|2|3|null}"
	row := "(" + node + ", " + node + ", {0|1|1|2|null})"
	return expand(rng, "insert into "+table+" values "+strings.Join(slices.Repeat([]string{row}, rows), ", "))
}

func randomGraphChange(rng *rand.Rand) (statements []string) {
	for range oneOf(rng, []int{1, 1, 2, 4}) {
		table := oneOf(rng, []string{"t", "t", "t", "u", "v"})
		some := fmt.Sprintf(" where hash(a, b, q, %d) %% 4 = 0", rng.IntN(100))
		statements = append(statements, expand(rng, oneOf(rng, []string{
			randomEdges(rng, table, 1+rng.IntN(3)),
			randomEdges(rng, table, 1+rng.IntN(3)),
			"insert into " + table + " from " + table + some + " order by all limit 2",
			"delete from " + table + "{" + some + "| where rowid = (select min(rowid) from " + table + ")}",
			"update " + table + " set {a = (a + 1) % 6|a = b, b = a|q = 1}" + some,
		})))
	}
	return statements
}

func TestRandomRecursions(t *testing.T) {
	var inserted, deleted int64
	for n := range uint64(*fuzzRounds / commitsPerCase / 2) {
		rng := rand.New(rand.NewPCG(*fuzzSeed+n, 0)) // repeatable on purpose
		var history []string
		for i, table := range fuzzTables {
			history = append(history, "create table "+table+"(a int, b int, q int)", randomEdges(rng, table, 8-3*i))
		}
		w := newWorld(t, history...)
		w.rewrite, w.unsorted = rng.IntN(4) == 0, rng.IntN(4) == 0
		w.withThresholds(delta.Thresholds{RecursionLevels: oneOf(rng, []int64{0, 1, 99, 99})})
		w.tuning.frugal = n%3 == 2
		d := w.mustCreate(t, randomRecursion(rng))
		encoded := must(json.Marshal(d.plan))
		if err := json.Unmarshal(encoded, d.plan); err != nil {
			t.Fatal(err)
		}
		for range commitsPerCase {
			commit := randomGraphChange(rng)
			history = append(history, strings.Join(commit, "; "))
			out, err := d.refreshAfter(commit...)
			if err != nil {
				t.Fatalf("seed %d: %s\nafter %s\n%v", *fuzzSeed+n, d.sql, strings.Join(history, ";\n"), err)
			}
			d.mustBeExact(t, out, history)
			inserted, deleted = inserted+out.Inserted, deleted+out.Deleted
		}
	}
	if t.Logf("inserted %d rows and deleted %d", inserted, deleted); inserted == 0 || deleted == 0 {
		t.Error("rows did not both come and go")
	}
}

func TestRecursionOverMoreRowsThanFitInMemory(t *testing.T) {
	testenv.LongOnly(t)
	const rows = 1_500_000
	w := newWorld(t, fmt.Sprintf("create table t as select i as id, i // 1000 - 1 as parent from range(%d) r(i)", rows))
	w.engine = must(delta.Open(delta.Options{MemoryLimit: 64 << 20}))
	defer w.engine.Close()
	plan := must(w.plan("with recursive r(id) as (select id from t where parent < 0 "+
		"union all select t.id from t join r on t.parent = r.id) from r", planner.Auto))
	for _, strategy := range []delta.Strategy{delta.Rebuild, delta.Recompute} {
		var inserted int64
		tries := 0
		err := delta.WithinMemory(ctx, func(try context.Context) error {
			tries++
			result, err := w.engine.Refresh(try, delta.Refresh{
				Plan: plan, Strategy: strategy, Sources: []zset.Source{w.source([]string{"t"})},
				State: state.Begin(&storage{}, "state", nil, 1),
			})
			if err == nil {
				inserted = result.Inserted
				result.Close()
			}
			return err
		})
		if err != nil || tries != 2 || inserted != rows {
			t.Errorf("strategy %d: got %d rows and %v after %d tries", strategy, inserted, err, tries)
		}
	}
}

func TestRecursionsWithoutARuleSayWhy(t *testing.T) {
	w := newWorld(t, "create table t as select 1 as a, 2 as b")
	for term, want := range map[string]string{
		"union select max(b) from r join t on a = n group by a":                 "an aggregate",
		"union all select distinct b from r join t on a = n":                    "DISTINCT",
		"union select b from r left join t on a = n":                            "an outer join",
		"union (select b from r join t on a = n order by b limit 1)":            "LIMIT",
		"union select x.n from r x, r y where x.n = y.n + 1":                    "twice",
		"union all select b from t where a in (from r)":                         "in a subquery",
		"union select n + 1 from r where not exists (from t where b = n)":       "absent",
		"union select n + 1 from r where n < day(now())":                        "the clock",
		"union select rank() over (order by n)::int from r":                     "window",
		"union (select b from r join t on a = n union all select a + 5 from t)": "set operation",
	} {
		plan := must(w.plan("with recursive r(n) as (select a from t "+term+") from r", planner.Auto))
		if reasons := withoutRule(plan); len(reasons) != 1 || !strings.Contains(reasons[0], want) {
			t.Errorf("%s: got %q, want %q", term, reasons, want)
		}
	}
}

func TestALimitEndsARecursion(t *testing.T) {
	w := newWorld(t, "create table t as select 1 as a")
	d, _, err := w.create("with recursive r(n) as (select a from t union all select -n from r) from r limit 3")
	if err != nil || d.String() != "-1 1 1" {
		t.Errorf("got %v, %v", d, err)
	}
}

// cancelling is a source that cancels the refresh at its nth lookup.
type cancelling struct {
	*source
	lookups int
	cancel  func()
}

func (c *cancelling) Rows(ctx context.Context, columns []string, where zset.Filter) (array.RecordReader, error) {
	if c.lookups--; c.lookups == 0 {
		c.cancel()
	}
	return c.source.Rows(ctx, columns, where)
}

func TestARecursionWithoutEndStopsWhenCancelled(t *testing.T) {
	w := newWorld(t, "create table t as select i as a, i + 1 as b from range(100) r(i)")
	d := w.mustCreate(t, "with recursive r(n) as (select 90 union all select b from r join t on a = n) from r")
	if err := w.exec("insert into t values (100, 90)"); err != nil {
		t.Fatal(err)
	}
	cancelled, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := w.engine.Refresh(cancelled, delta.Refresh{
		Plan: d.plan, Metadata: d.metadata, Target: d.stored(),
		Sources: []zset.Source{&cancelling{w.source([]string{"t"}), 5, cancel}},
		State:   state.Begin(&d.storage, "/state", must(state.Load(ctx, &d.storage, d.pointer)), 2),
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
