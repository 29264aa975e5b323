package kernel_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

func openWith(t *testing.T, options kernel.Options) *kernel.Kernel {
	t.Helper()
	k, err := kernel.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

// spell reads some columns of a stream.
func spell(t *testing.T, columns int, rows array.RecordReader, err error) (all []string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Release()
	for rows.Next() {
		for i := range int(rows.RecordBatch().NumRows()) {
			var text string
			for _, column := range rows.RecordBatch().Columns()[:columns] {
				text += column.ValueStr(i) + " "
			}
			all = append(all, text)
		}
	}
	if rows.Err() != nil {
		t.Fatal(rows.Err())
	}
	return all
}

func TestSortingOutsideGivesTheKernelsOrder(t *testing.T) {
	k, before := openWith(t, kernel.Options{}), *budget.Current()
	defer budget.Use(before)
	// The least room makes more runs than are merged at once.
	for _, room := range []int64{1 << 10, 32 << 10, 8 << 20} {
		tiny := before
		tiny.Sort, tiny.Batch = room, room/2
		budget.Use(tiny)
		for rows, keys := range map[int][]sq.SQL{0: {"id"}, 1: {"id"}, 1200: {"n", "s", "id"}, 1300: {"f", "id"}} {
			query := sq.Select{List: []sq.SQL{"*"}, OrderBy: keys, From: sq.F(`(SELECT (hash(i) %% 9999991)::INT AS id,
				nullif(i %% 5 - 2, 1) AS n, ['', 'a', 'a' || chr(0), 'é', NULL][i %% 7 + 1] AS s, MAP {i: [s]} AS m,
				['nan', '-inf', '-1', '0', NULL][i %% 6 + 1]::DOUBLE AS f FROM range(%s) r(i))`, sq.Int(rows))}
			inside, err := k.Stream(t.Context(), query.SQL())
			want := spell(t, 5, inside, err)
			outside, err := k.SortedOutside(t.Context(), query)
			if got := spell(t, 5, outside, err); len(want) != rows || !slices.Equal(got, want) {
				t.Errorf("%d rows by %v in %d bytes: got %d rows, or another order", rows, keys, room, len(got))
			}
		}
	}
}

func TestLongRowsLeaveAFewAtATime(t *testing.T) {
	k, before := openWith(t, kernel.Options{}), *budget.Current()
	defer budget.Use(before)
	tiny := before
	tiny.Batch = 8 << 10
	for _, value := range []sq.SQL{
		"v", "encode(v)", "[NULL, v]", "{n: i, s: {v: v}}", "MAP {i: [{v: v}]}", "array_value(v, 'x')", "to_json(v)",
		"range(length(v) // 8)", "repeat('c', 100)",
	} {
		query := sq.F(`SELECT i, CASE WHEN i %% 7 > 0 THEN [%s] END, %s, i::HUGEINT, uuid '%s', 'a'::ENUM('a') FROM
			(SELECT i, CASE WHEN i %% 5 > 0 THEN i || repeat('x', if(i %% 1000 > 900, 1500, 0)) END AS v
			FROM range(2100) r(i))`, value, value, "00000000-0000-0000-0000-000000000001")
		budget.Use(before)
		whole, err := k.Stream(t.Context(), query)
		want := spell(t, 6, whole, err)
		budget.Use(tiny)
		cut, err := k.Stream(t.Context(), query)
		if got := spell(t, 6, cut, err); len(got) != 2100 || !slices.Equal(got, want) {
			t.Errorf("%s: got %d rows, or other ones", value, len(got))
		}
		rows, err := k.Stream(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		for rows.Next() {
			if bytes := parquetio.Bytes(rows.RecordBatch().Columns()); bytes > 4*tiny.Batch {
				t.Errorf("%s: a batch has %d bytes", value, bytes)
			}
		}
		rows.Release()
	}
}

func TestValueThatCannotFitIsRefusedBeforeItIsCopied(t *testing.T) {
	testenv.LongOnly(t)
	defer budget.Use(*budget.Current())
	budget.Set(512 << 20)
	_, err := openWith(t, kernel.Options{}).Text(t.Context(),
		"SELECT 1, list(repeat('x', 1 << 20)) AS pages FROM range(130)")
	if want := `column "pages" has a value of 130 MiB`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestRowsTooLongForTheKernelsSortAreSortedOutside(t *testing.T) {
	const rows = 30_000
	k := openWith(t, kernel.Options{MemoryLimit: 24 << 20})
	query := sq.Select{
		List: []sq.SQL{"n", "lpad(n::VARCHAR, 1000, 'x')"}, OrderBy: []sq.SQL{"n", "lpad(n::VARCHAR, 2, 'x')"},
		From: sq.F("(SELECT i * 7 %% %s AS n FROM range(%s) r(i))", sq.Int(rows), sq.Int(rows)),
	}
	err := k.Run(t.Context(), "CREATE TABLE sorted AS "+query.SQL())
	if !errors.Is(err, kernel.ErrOutOfMemory) {
		t.Fatalf("the kernel's own sort gave %v", err)
	}
	sorted, err := k.Sorted(t.Context(), query)
	got := spell(t, 1, sorted, err)
	for i, text := range got {
		if text != fmt.Sprint(i, " ") {
			t.Fatalf("row %d is %s", i, text)
		}
	}
	if len(got) != rows {
		t.Errorf("got %d rows", len(got))
	}
}

func TestOutOfMemoryAdvisesOnlyWhatUsersCanSet(t *testing.T) {
	k := openWith(t, kernel.Options{MemoryLimit: 16 << 20})
	const query = "SELECT list(i) FROM range(5000000) r(i)"
	rows, streamed := k.Stream(t.Context(), query)
	if streamed == nil {
		rows.Next()
		streamed = rows.Err()
		rows.Release()
	}
	for _, err := range []error{streamed, k.Run(t.Context(), query)} {
		failure, _ := errors.AsType[*kernel.Error](err)
		if !errors.Is(err, kernel.ErrOutOfMemory) || !failure.Exhausted ||
			regexp.MustCompile(`SET|PRAGMA|threads`).MatchString(err.Error()) {
			t.Errorf("got %v", err)
		}
	}
	if err := errors.Join(k.Resize(t.Context(), 512<<20, 1), k.Run(t.Context(), query)); err != nil {
		t.Errorf("with more memory, got %v", err)
	}
	if k.Run(t.Context(), "SET enable_external_access = true") == nil {
		t.Error("the other settings are not locked")
	}
}
