package lake_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/testkit/laketest"
)

func withRoomForKeys(t *testing.T, bytes int64) {
	before := *budget.Current()
	tiny := before
	tiny.Keys = bytes
	budget.Use(tiny)
	t.Cleanup(func() { budget.Use(before) })
}

func TestSourceIsRightWhileCachesEvict(t *testing.T) {
	before := *budget.Current()
	tiny := before
	tiny.Metadata, tiny.Pages = 32<<10, 4<<10
	budget.Use(tiny)
	t.Cleanup(func() {
		metadata, pages := budget.Metadata.Held(), budget.Pages.Held()
		if metadata > tiny.Metadata || pages > tiny.Pages {
			t.Errorf("the caches hold %d bytes of metadata and %d of pages", metadata, pages)
		}
		budget.Use(before)
	})
	followRandomHistories(t, 2)
}

func TestSourceIsRightWithoutRoomForKeys(t *testing.T) {
	withRoomForKeys(t, 32)
	followRandomHistories(t, 2)
}

func TestSourceSpillsEqualityDeletes(t *testing.T) {
	source := newSource(t, laketest.Options{Version: 2, RowGroupRows: 100}, "id", "long", "v", "string")
	source.Append(numberedRows(0, 3000)...)
	f := follow(t, source)
	old := source.Rows()
	// Some keys are in every file, and there are more spills than runs may be kept.
	for round := range 20 {
		source.Upsert([]string{"id"}, append(numberedRows(0, 5), numberedRows(1000+40*round, 1050+40*round)...)...)
	}
	source.DeleteEqual([]string{"id"}, numberedRows(2900, 3000)...)
	now := pinSource(t, source)
	want := expectedRows(t, now.Schema(), source.Rows())

	withRoomForKeys(t, 2<<10)
	rowsIn(t, now).mustBe(t, want, "rows")
	expectedRows(t, now.Schema(), old).plus(f.next()).mustBe(t, want, "old rows and change")

	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	_, err := readBag(pinSource(t, source).Rows(t.Context(), []string{"id"}, zset.Filter{}))
	wantWords(t, err, "spilling", "TMPDIR")
}

func TestSourceLookupByMoreKeysThanFitReadsLittle(t *testing.T) {
	source := newSource(t, laketest.Options{Version: 2, RowGroupRows: 100}, "id", "long", "v", "string")
	source.Append(numberedRows(0, 5000)...)
	var wanted []laketest.Row
	for i, row := range append(numberedRows(0, 1000), numberedRows(4000, 5000)...) {
		if i%2 == 0 {
			wanted = append(wanted, row)
		}
	}
	withRoomForKeys(t, 32<<10)
	for _, columns := range [][]string{{"id"}, {"v"}, {"v", "id"}} {
		now := pinSource(t, source)
		keys := sure(laketest.Batch(fieldsNamed(now, columns...), wanted))(t)
		where := sure(parquetio.ByKeys(func() (array.RecordReader, error) {
			return array.NewRecordReader(keys.Schema(), []arrow.RecordBatch{keys})
		}))(t)
		if where.Keys != nil {
			t.Fatalf("%d keys are held", where.Keys.NumRows())
		}
		got := sure(readBag(now.Rows(t.Context(), []string{"id"}, where)))(t)
		for _, row := range wanted {
			if got[fmt.Sprint(row["id"])] != 1 {
				t.Fatalf("by %v: row %v is missing", columns, row["id"])
			}
		}
		if got.size() > 1020 || now.RowsRead() > 2200 {
			t.Errorf("by %v: got %d rows for 1,000 keys, and examined %d", columns, got.size(), now.RowsRead())
		}
	}
}

// The keys fill the Bloom filter, and their ranges rule out the file of deletes but not the data file.
func TestSourceLookupByMoreKeysThanFitReturnsNoDeletedRow(t *testing.T) {
	source := newSource(t, laketest.Options{Version: 2, RowGroupRows: 3000}, "id", "long", "v", "string")
	source.Append(numberedRows(0, 3000)...)
	source.DeleteEqual([]string{"id"}, numberedRows(2500, 3000)...)
	now := pinSource(t, source)
	withRoomForKeys(t, 8<<10)
	keys := sure(laketest.Batch(fieldsNamed(now, "id"), append(numberedRows(0, 100), numberedRows(8192, 16000)...)))(t)
	where := sure(parquetio.ByKeys(func() (array.RecordReader, error) {
		return array.NewRecordReader(keys.Schema(), []arrow.RecordBatch{keys})
	}))(t)
	got := sure(readBag(now.Rows(t.Context(), []string{"id"}, where)))(t)
	for id := range 3000 {
		if n := got[fmt.Sprint(id)]; id < 100 && n != 1 || id >= 2500 && n != 0 {
			t.Fatalf("row %d comes %d times", id, n)
		}
	}
}
