package lake_test

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/testkit/laketest"
	"github.com/refresher/refresher/lake"
)

// bag is a Z-set of rows, each spelled as its values with commas between.
type bag map[string]int64

func bagOf(rows ...string) bag {
	b := bag{}
	for _, row := range rows {
		if text, deleted := strings.CutPrefix(row, "- "); deleted {
			b.add(text, -1)
		} else {
			b.add(row, 1)
		}
	}
	return b
}

func (b bag) add(row string, weight int64) {
	if b[row] += weight; b[row] == 0 {
		delete(b, row)
	}
}

func (b bag) plus(other bag) bag {
	sum := maps.Clone(b)
	for row, weight := range other {
		sum.add(row, weight)
	}
	return sum
}

func (b bag) size() (rows int64) {
	for _, weight := range b {
		rows += weight
	}
	return rows
}

func (b bag) addBatch(batch arrow.RecordBatch) {
	columns, weights := batch.Columns(), (*array.Int64)(nil)
	if last := len(columns) - 1; last >= 0 && batch.ColumnName(last) == zset.Weight {
		columns, weights = columns[:last], columns[last].(*array.Int64)
	}
	values := make([]string, len(columns))
	for row := range int(batch.NumRows()) {
		for i, column := range columns {
			if values[i] = "null"; column.IsValid(row) {
				values[i] = strings.Join(strings.Fields(column.ValueStr(row)), " ")
			}
		}
		weight := int64(1)
		if weights != nil {
			weight = weights.Value(row)
		}
		b.add(strings.Join(values, ","), weight)
	}
}

func (b bag) mustBe(t *testing.T, want bag, what string) {
	t.Helper()
	var wrong []string
	for row := range maps.Keys(b.plus(want).plus(want)) {
		if b[row] != want[row] {
			wrong = append(wrong, fmt.Sprintf("%s: %d times, want %d", row, b[row], want[row]))
		}
	}
	if slices.Sort(wrong); !maps.Equal(b, want) {
		t.Fatalf("%s: %d rows, want %d:\n%s", what, b.size(), want.size(),
			strings.Join(wrong[:min(len(wrong), 10)], "\n"))
	}
}

func readBag(reader array.RecordReader, err error) (bag, error) {
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	b := bag{}
	for reader.Next() {
		b.addBatch(reader.RecordBatch())
	}
	return b, reader.Err()
}

// sure is for calls that the test is not about.
func sure[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v, want an error that says %q", err, word)
		}
	}
}

func namesIn(schema *arrow.Schema) []string {
	var names []string
	for _, field := range schema.Fields() {
		names = append(names, field.Name)
	}
	return names
}

func fieldsNamed(s *lake.Snapshot, names ...string) *arrow.Schema {
	var fields []arrow.Field
	for _, name := range names {
		found, _ := s.Schema().FieldsByName(name)
		fields = append(fields, found...)
	}
	return arrow.NewSchema(fields, nil)
}

func keyFilter(t *testing.T, s *lake.Snapshot, column string, values ...any) zset.Filter {
	t.Helper()
	var rows []laketest.Row
	for _, value := range values {
		rows = append(rows, laketest.Row{column: value})
	}
	return zset.Filter{Keys: sure(laketest.Batch(fieldsNamed(s, column), rows))(t)}
}

// newSource makes table shop.t in a new warehouse.
func newSource(t *testing.T, options laketest.Options, columns ...string) *laketest.Table {
	t.Helper()
	return laketest.Create(t, filepath.Join(t.TempDir(), "shop", "t"), options, columns...)
}

func coldCatalog(t *testing.T, warehouse string) *lake.Catalog {
	t.Helper()
	catalog := sure(lake.OpenCatalog(t.Context(), lake.CatalogConfig{Warehouse: warehouse}))(t)
	t.Cleanup(func() { _ = catalog.Close() })
	return catalog
}

// pinSource pins a fixture as a new run would, with nothing cached.
func pinSource(t *testing.T, source *laketest.Table) *lake.Snapshot {
	t.Helper()
	catalog := coldCatalog(t, filepath.Dir(filepath.Dir(source.Folder())))
	return sure(sure(catalog.Load(t.Context(), lake.Name{Namespace: []string{"shop"}, Table: "t"}))(t).Pin())(t)
}

// rowsInPieces adds up the pieces of a snapshot.
func rowsInPieces(t *testing.T, s *lake.Snapshot, count int) bag {
	t.Helper()
	sum := bag{}
	for n := range count {
		sum = sum.plus(sure(readBag(s.Piece(n, count).Rows(t.Context(), namesIn(s.Schema()), zset.Filter{})))(t))
	}
	return sum
}

func rowsIn(t *testing.T, s *lake.Snapshot, columns ...string) bag {
	t.Helper()
	if columns == nil {
		columns = namesIn(s.Schema())
	}
	return sure(readBag(s.Rows(t.Context(), columns, zset.Filter{})))(t)
}

func expectedRows(t *testing.T, schema *arrow.Schema, rows []laketest.Row) bag {
	t.Helper()
	b := bag{}
	b.addBatch(sure(laketest.Batch(schema, rows))(t))
	return b
}

// traffic is what was asked of storage.
type traffic struct {
	store.Counter
	mu        sync.Mutex
	locations []string
}

func watchTraffic(t *testing.T) (context.Context, *traffic) {
	seen := &traffic{}
	return store.WithHook(store.WithCounter(t.Context(), &seen.Counter),
		func(_ context.Context, call store.Call, do func() error) error {
			seen.mu.Lock()
			seen.locations = append(seen.locations, call.Location)
			seen.mu.Unlock()
			return do()
		},
	), seen
}

// files counts the distinct files whose names end in suffix.
func (s *traffic) files(suffix string) int {
	matching := slices.DeleteFunc(slices.Clone(s.locations),
		func(location string) bool { return !strings.HasSuffix(location, suffix) })
	slices.Sort(matching)
	return len(slices.Compact(matching))
}

// follower reads a fixture's changes, as successive runs do.
type follower struct {
	t        *testing.T
	source   *laketest.Table
	position []byte
	// What the last call of next cost.
	traffic  *traffic
	examined int64
}

func follow(t *testing.T, source *laketest.Table) *follower {
	t.Helper()
	return &follower{t: t, source: source, position: pinSource(t, source).Position()}
}

// next returns the change since the last call, in all columns unless some are named.
func (f *follower) next(columns ...string) bag {
	f.t.Helper()
	now := pinSource(f.t, f.source)
	if columns == nil {
		columns = namesIn(now.Schema())
	}
	ctx, seen := watchTraffic(f.t)
	source := sure(now.Since(ctx, f.position))(f.t)
	change := sure(readBag(source.Change(ctx, columns)))(f.t)
	if len(change) > 0 && (source.ChangeSize() == 0 || now.Unchanged(f.position)) {
		f.t.Fatalf("a change of %d rows was said to be empty", len(change))
	}
	f.position, f.traffic, f.examined = now.Position(), seen, source.RowsRead()
	return change
}

func idRows(ids ...any) []laketest.Row {
	rows := make([]laketest.Row, len(ids))
	for i, id := range ids {
		rows[i] = laketest.Row{"id": id}
	}
	return rows
}

func numberedRows(from, to int) []laketest.Row {
	var rows []laketest.Row
	for id := from; id < to; id++ {
		rows = append(rows, laketest.Row{"id": id, "v": fmt.Sprintf("value %040d", id)})
	}
	return rows
}

func idIs(ids ...any) func(laketest.Row) bool {
	return func(row laketest.Row) bool { return slices.Contains(ids, row["id"]) }
}
