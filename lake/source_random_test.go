package lake_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/testkit/laketest"
	"github.com/refresher/refresher/internal/testkit/testenv"
	"github.com/refresher/refresher/lake"
)

var sourceSeeds = flag.Int("source-seeds", 0, "number of random histories to read; by default 6, or 18 in long tests")

// history makes random commits, over few values so that rows collide.
type history struct {
	*rand.Rand
	source *laketest.Table
	extras int
}

var historyColumns = []string{
	"id", "int", "name", "string", "at", "timestamp", "price", "decimal(20,2)", "ok", "boolean", "u", "uuid", "x",
	"float",
	"tags", `{"type":"list","element-id":50,"element-required":false,"element":
		{"type":"struct","fields":[{"id":51,"name":"n","required":false,"type":"long"},
			{"id":52,"name":"u","required":false,"type":"uuid"}]}}`,
}

// historyValues lists the values of each column in ascending order.
var historyValues = map[string][]any{
	"id":    {-7, -1, 0, 1, 2, 3, 9, 10},
	"name":  {"", "a", "a long name that is cut short: 1", "a long name that is cut short: 2", "ab", "é"},
	"at":    {"1969-12-31T23:59:59.999999", "1970-01-01T00:00:00", "2024-02-29T23:00:00", "2024-03-01T00:00:00"},
	"price": {"-123456789012345678.25", "-0.01", "0.00", "1.28", "123456789012345678.25"},
	"ok":    {false, true},
	"u": {
		"00000000-0000-0000-0000-000000000001",
		"7fffffff-0000-0000-0000-000000000000",
		"f79c3e09-677c-4bbd-a479-3f349cb785e7",
	},
	"x": {-1.5, 0.25},
	"tags": {
		[]any{},
		[]any{nil, laketest.Row{"n": 1}},
		[]any{laketest.Row{"u": "f79c3e09-677c-4bbd-a479-3f349cb785e7"}},
	},
}

var historyKeys = []string{"id", "name", "at", "price", "ok", "u"}

func pickOne[T any](h *history, items ...T) T { return items[h.IntN(len(items))] }

func (h *history) rows(most int) []laketest.Row {
	rows := make([]laketest.Row, 1+h.IntN(most))
	for i := range rows {
		rows[i] = laketest.Row{}
		for _, field := range h.source.Fields() {
			if values := historyValues[field.Name]; h.IntN(6) > 0 && values != nil {
				rows[i][field.Name] = pickOne(h, values...)
			} else if values == nil {
				rows[i][field.Name] = h.IntN(3)
			}
		}
	}
	return rows
}

func (h *history) key() []string {
	return slices.Compact([]string{pickOne(h, historyKeys...), "id"}[:1+h.IntN(2)])
}

func (h *history) commit() {
	s := h.source
	match := idIs(pickOne(h, historyValues["id"]...), pickOne(h, nil, any(2)))
	operations := []func(){
		func() { s.Append(h.rows(20)...) },
		func() { s.Append(h.rows(20)...) },
		func() { s.DeleteByRewrite(match, h.rows(3)[1:]...) },
		s.Compact, s.MergeManifests, h.evolve,
		func() { s.Rollback(pickOne(h, s.Snapshots()...)) },
	}
	if s.Version > 1 {
		operations = append(operations,
			func() { s.Delete(match) },
			func() { s.Delete(match, h.rows(3)...) },
			func() { s.DeleteEqual(h.key(), h.rows(2)...) },
			func() { s.Upsert(h.key(), h.rows(4)...) },
			func() {
				finish := s.StartCompaction()
				s.Upsert(h.key(), h.rows(2)...)
				finish()
			},
		)
	}
	pickOne(h, operations...)()
}

func (h *history) evolve() {
	s := h.source
	switch h.extras++; h.IntN(4) {
	case 0:
		s.AddColumn(fmt.Sprint("extra", h.extras), "int", pickOne(h, nil, any(5)))
	case 1:
		s.PromoteColumn("id", "long")
		s.PromoteColumn("x", "double")
		s.PromoteColumn("price", "decimal(25,2)")
	case 2:
		if last := s.Fields()[len(s.Fields())-1]; historyValues[last.Name] == nil {
			s.DropColumn(last.Name)
		}
	default:
		h.repartition()
	}
}

func (h *history) repartition() {
	h.source.PartitionBy(pickOne(
		h,
		[]string{
			"ok",
			"identity",
		},
		[]string{"id", "bucket[3]"},
		[]string{"id", "truncate[5]", "ok", "identity"},
		[]string{"name", "truncate[1]"},
		[]string{"at", "month"},
		[]string{"u", "bucket[2]"},
		[]string{"price", "identity"},
		[]string{"id", "void"},
	)...)
}

// checkFilter compares a lookup by random keys and a random range with the oracle.
func (h *history) checkFilter(t *testing.T, now *lake.Snapshot) {
	t.Helper()
	key, keys := h.key(), h.rows(6)
	where := zset.Filter{Keys: sure(laketest.Batch(fieldsNamed(now, key...), keys))(t)}
	column := pickOne(h, historyKeys...)
	values := historyValues[column]
	low := h.IntN(len(values))
	high := low + h.IntN(len(values)-low)
	bounds := sure(laketest.Batch(fieldsNamed(now, column),
		[]laketest.Row{{column: values[low]}, {column: values[high]}}))(t)
	where.Ranges = []zset.Range{{Column: column, Bounds: bounds.Column(0)}}
	switch h.IntN(3) {
	case 0:
		where.Keys = nil
	case 1:
		where.Ranges = nil
	}
	want := slices.DeleteFunc(h.source.Rows(), func(row laketest.Row) bool {
		hasKey := slices.ContainsFunc(keys, func(k laketest.Row) bool {
			return !slices.ContainsFunc(key, func(name string) bool { return k[name] != row[name] })
		})
		return (where.Keys != nil && !hasKey) ||
			(where.Ranges != nil && !slices.Contains(values[low:high+1], row[column]))
	})
	sure(readBag(now.Rows(t.Context(), namesIn(now.Schema()), where)))(t).
		mustBe(t, expectedRows(t, now.Schema(), want), fmt.Sprint("lookup by ", key, " and ", column))
}

func TestSourceOldRowsPlusChangeAreNewRows(t *testing.T) {
	seeds := 6
	if testenv.Long() {
		seeds = 18
	}
	followRandomHistories(t, cmp.Or(*sourceSeeds, seeds))
}

func followRandomHistories(t *testing.T, seeds int) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			h.source = newSource(t, laketest.Options{
				Version: []int{2, 3, 2, 3, 2, 1}[seed%6], RowGroupRows: 1 + h.IntN(8),
				Bloom: h.IntN(2) == 0, OmitIdentity: h.IntN(2) == 0, MergeDeletes: h.IntN(2) == 0,
			}, historyColumns...)
			if h.IntN(2) == 0 {
				h.repartition()
			}
			f, last := follow(t, h.source), h.source.Head()
			h.source.Append(h.rows(30)...)
			for round := range 10 {
				for range h.IntN(4) {
					h.commit()
				}
				// Expiry cuts the line between the two ends, and leaves both.
				if id := pickOne(h, h.source.Snapshots()...); id != last && h.IntN(2) == 0 {
					h.source.Expire(id)
				}
				now := pinSource(t, h.source)
				want := expectedRows(t, now.Schema(), h.source.Rows())
				rowsIn(t, now).mustBe(t, want, fmt.Sprint("rows in round ", round))
				rowsInPieces(t, now, 2+round%4).mustBe(t, want, fmt.Sprint("pieces in round ", round))
				expectedRows(t, now.Schema(), h.source.RowsAt(last)).plus(f.next()).
					mustBe(t, want, fmt.Sprint("old rows and change in round ", round))
				for range 4 {
					h.checkFilter(t, now)
				}
				last = h.source.Head()
			}
		})
	}
}
