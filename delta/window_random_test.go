package delta_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/planner"
)

var windowRounds = flag.Int("window-rounds", shortOrLong(100, 240), "how many rounds TestRandomWindows runs")

const (
	windowCommits = 10
	// Rows arrive roughly in the order of o, and ts and day follow it.
	windowTable = "create table t(k int, g text, o int, ts timestamp, day date, " +
		"v int, d double, m decimal(9,2), s text)"

	windowKeys   = "{partition by k|partition by k|partition by g|partition by k, g|}"
	windowNulls  = "{||| nulls first}"
	movingBounds = "{{1|3} preceding and {current row|current row|1 preceding|1 following}|" +
		"{1|3} preceding and current row|current row and {current row|2 following}|1 following and 3 following}"
	windowBounds = "{unbounded preceding and {current row|current row|current row|1 preceding|2 following}|" +
		movingBounds + "|" + movingBounds + "|{current row|unbounded preceding} and unbounded following}"
	windowExclusion = "{|||||| exclude current row| exclude group| exclude ties}"
	windowAggregate = "{count(*)|count({v|s|d})|sum({v|v|d|d|m|1})|avg({v|d|m})|{min|max}({v|d|s|m})|" +
		"{bool_and|bool_or|count_if}(v > 1)|{bit_and|bit_or|bit_xor}(v)|count(distinct v)|median(v)|" +
		"{stddev|var_pop}({v|d|m})}" +
		"{||||| filter (where v > 0)}"
	windowPick  = "{{first_value|last_value}({v|s}{| ignore nulls})|nth_value(v, 2)}"
	windowShift = "{row_number()|rank()|dense_rank()|{lag|lead}({v|s|ts}{||, 2|, 0}{|| ignore nulls})|" +
		"{lag|lead}(v, 3, o)}"
)

// randomWindow has some calls that share their partitions and order.
func randomWindow(rng *rand.Rand, value, bounds string) (calls []string) {
	column := oneOf(rng, []string{"o", "o", "ts", "day"})
	order := expand(rng, windowKeys+" order by "+column+"{|||| desc}"+windowNulls)
	single, unique := rng.IntN(3) == 0, false
	if !single {
		order += expand(rng, ", {v|v desc|k, s}")
		if unique = rng.IntN(4) > 0; unique {
			order += ", g, o, k, v, d, signbit(d), m, s"
		}
	}
	for range 1 + rng.IntN(2) {
		frame := expand(rng, " {rows|rows|groups} between "+bounds)
		if single && rng.IntN(4) > 0 {
			frame = expand(rng, " range between "+bounds)
			if column != "o" {
				unit := expand(rng, "{days|days|weeks|months}")
				frame = strings.NewReplacer("1 ", "interval 1 "+unit+" ", "2 ", "interval 2 "+unit+" ",
					"3 ", "interval 3 "+unit+" ").Replace(frame)
			}
		}
		// Which rows a frame counts past excluded peers is up to the kernel's sort.
		if unique || !strings.HasPrefix(frame, " rows") {
			frame += expand(rng, windowExclusion)
		}
		if bounds == movingBounds {
			moving := windowAggregate + " over (" + order + frame + ")"
			calls = append(calls, expand(rng, "{"+moving+"|"+moving+"|{lag|lead}(v{|, 2}) over ("+order+")}"))
			continue
		}
		frame = oneOf(rng, []string{"", frame, frame})
		calls = append(calls, expand(rng, oneOf(rng, []string{
			windowAggregate + " over (" + order + frame + ")",
			windowAggregate + " over (" + order + frame + ")",
			windowPick + " over (" + order + frame + ")",
			windowShift + " over (" + order + ")",
			windowShift + " over (" + order + ")",
			"sum(" + value + ") over (" + order + ")",
			windowAggregate + " over (" + windowKeys + ")",
		})))
	}
	return calls
}

// sessionQuery groups by a running number. Its extremes make it look up the groups that lose a row.
const sessionQuery = `select k, n, min(o) as o, max(ts) as ended, max(v) as v, count(*) as events from (select *,
	{sum(starts::int)|sum(starts::int)|count(*) filter (starts)|sum(v)|sum(v - 1)|dense_rank()} over w as n
	from (select *, o > lag(o) over (partition by k order by o, v) as starts from t)
	window w as ({partition by k|partition by k|partition by k, g|} order by o{|, v})) group by all`

func randomWindowQuery(rng *rand.Rand, seed uint64) string {
	bounds := windowBounds
	switch seed % 5 {
	case 0:
		return expand(rng, sessionQuery)
	case 1, 2: // no function is running
		bounds = movingBounds
	}
	from, value := "t", "v"
	if rng.IntN(4) == 0 { // as for sessions
		value = "gap"
		from = expand(rng, "(select *, o - {lag|lead}(o) over ("+windowKeys+" order by o, k, g, v, d, m, s) "+
			"as gap from t)")
	}
	calls := randomWindow(rng, value, bounds)
	if rng.IntN(4) == 0 {
		calls = append(calls, randomWindow(rng, value, bounds)...)
	}
	for i := range calls {
		calls[i] += fmt.Sprint(" as w", i)
	}
	sql := expand(rng, "select {*|*|k, o, "+value+"}, ") + strings.Join(calls, ", ") + " from " + from
	if rng.IntN(6) == 0 { // so that its rows are looked up
		sql = expand(rng, "select x.*, u.v as other from ("+sql+") x join t u on x.{k|o} = u.o")
	}
	return sql
}

// windowRows inserts rows from a time on, and returns the time after them.
func windowRows(rng *rand.Rand, now, rows, lateness int) (sql string, after int) {
	var values []string
	for range rows {
		now += rng.IntN(3) / 2
		o := fmt.Sprint(now - rng.IntN(1+lateness))
		if rng.IntN(40) == 0 {
			o = "null::int"
		}
		row := expand(rng, "({1|1|2|2|null}, {'x'|'x'|null}, "+o+", timestamp '2024-01-20' + to_hours(17 * "+o+"), "+
			"date '2024-01-20' + "+o+", {0|1|2|5|null|null}, {0.1|-0.3|1e3|0.7|1e-3|'-0.0'|0|null}::double, "+
			"{0.01|7.5|-2|null}, {'a'|'b'|null|null})")
		if values = append(values, row); rng.IntN(8) == 0 {
			values = append(values, row)
		}
	}
	return "insert into t values " + strings.Join(values, ", "), now
}

func randomWindowCommit(rng *rand.Rand, now int) (sql string, after int) {
	some := expand(rng, fmt.Sprintf("where o = %d - {0|0|1|2|3|6|9|12|15}{|| and k = 1}", now))
	switch kind := rng.IntN(12); {
	case kind < 5:
		return windowRows(rng, now, 1+rng.IntN(12), 0)
	case kind < 8:
		return windowRows(rng, now, 1+rng.IntN(4), oneOf(rng, []int{1, 1, 2, 9, 25}))
	case kind < 10:
		return expand(rng, "update t set {v = 3|v = null|d = -d|s = 'c'|k = 2|o = o + 2|o = o - 1} "+some), now
	}
	all := fmt.Sprintf("where k = 2|where o is null|where o > %d|where rowid = (select max(rowid) from t)", now-4)
	return expand(rng, "delete from t {"+some+"|"+some+"|"+all+"}"), now
}

// windowPaths counts refreshes by what they did.
type windowPaths struct{ inTails, lookedUp, inSpans, inTotals, byPartitions int }

func (p *windowPaths) count(plan *planner.Plan, lookedUp bool) {
	keeps := func(state string) bool { return strings.Contains(fmt.Sprint(plan.Operators()), state) }
	if tails := keeps("the last rows of each partition"); tails && lookedUp {
		p.lookedUp++
	} else if tails {
		p.inTails++
	}
	if keeps("the span around") && lookedUp {
		p.inSpans++
	}
	if keeps("one row per partition") {
		p.inTotals++
	}
	if keeps("look up the touched partitions") {
		p.byPartitions++
	}
}

// withTails makes the world's engine keep short tails, so that tables of a few rows have summaries.
func (w *world) withTails(rows, rowsPerKey int64) {
	const never = 1 << 30
	thresholds := delta.Thresholds{
		ParallelRows: never, IndexBuildCost: never, IndexRows: never, RowsPerKey: rowsPerKey, TailRows: rows,
	}
	if rowsPerKey > 0 && rows == 0 {
		thresholds.ParallelRows = 0
	}
	if w.tuned[thresholds] == nil {
		w.tuned[thresholds] = must(delta.Open(delta.Options{TimeZone: w.zone, Thresholds: &thresholds}))
	}
	w.engine = w.tuned[thresholds]
}

// equalButForTies accepts what equal does, and also ties that are broken as a build breaks them.
func (d *table) equalButForTies() error {
	if want, err := d.w.read(sq.SQL("(" + d.sql + ")")); err != nil || text(want) == d.String() {
		return err
	}
	v, err := d.verdict()
	if err == nil && !v.Equal() {
		return fmt.Errorf("the table differs from its query: %v", v.Samples)
	}
	return err
}

func runWindowCase(t *testing.T, seed uint64, paths *windowPaths) {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 13)) // repeatable on purpose
	sql := randomWindowQuery(rng, seed)
	commit, now := windowRows(rng, 0, 1+rng.IntN(90), 0)
	history := []string{commit}
	w := newWorld(t, windowTable, commit)
	w.withTails(oneOf(rng, []int64{0, 1, 1, 2, 3, 5}), int64(rng.IntN(2)))
	d, _, err := w.create(sql)
	for err == nil && len(history) <= windowCommits {
		commit, now = randomWindowCommit(rng, now)
		if history = append(history, commit); len(history) == windowCommits/2 && seed%4 == 0 {
			d.replace = &delta.Span{Column: "o", From: "3", To: "9"}
		}
		out, failure := d.refreshAfter(commit)
		if err = failure; err == nil && out.Inserted+out.Deleted > 0 {
			paths.count(d.plan, out.sourceRows > w.source([]string{"t"}).ChangeSize())
		}
		// A wrong row stays wrong, or fails to be retracted, so it is enough to compare now and then.
		if err == nil && len(history)%5 == 1 {
			err = d.equalButForTies()
		}
	}
	if err != nil {
		t.Errorf("seed %d: %s\n\t%s\n%v", seed, sql, strings.Join(history, "\n\t"), err)
	} else if reasons := withoutRule(d.plan); len(reasons) > 0 {
		t.Errorf("seed %d: %s has no rule: %q", seed, sql, reasons)
	}
}

func TestRandomWindows(t *testing.T) {
	var paths windowPaths
	for n := range uint64(*windowRounds / windowCommits) { // a count
		runWindowCase(t, *fuzzSeed+n, &paths)
	}
	t.Logf("%+v", paths)
	if min(paths.inTails, paths.lookedUp, paths.inSpans, paths.inTotals, paths.byPartitions) == 0 {
		t.Error("a path was not taken")
	}
}
