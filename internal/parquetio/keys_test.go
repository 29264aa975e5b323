package parquetio_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/parquetio/filter"
)

func TestManyKeysPassRowsAndTheirStatisticsAlike(t *testing.T) {
	before := *budget.Current()
	defer budget.Use(before)
	tiny := before
	tiny.Keys = 4 << 10
	budget.Use(tiny)

	// The keys are the rows at both ends. The first is NULL.
	const rows, firstOther, lastOther = 6000, 1500, 4500
	for _, c := range []struct {
		typ    arrow.DataType
		format string
		first  int
	}{
		{arrow.PrimitiveTypes.Int64, "%d", -rows / 2},
		{arrow.BinaryTypes.String, `"%04d"`, 0},
		{&arrow.Decimal128Type{Precision: 38, Scale: 2}, `"%d.25"`, -rows / 2},
	} {
		values := []string{"null"}
		for i := 1; i < rows; i++ {
			values = append(values, fmt.Sprintf(c.format, c.first+i))
		}
		text := strings.NewReader("[" + strings.Join(values, ",") + "]")
		all, _, err := array.FromJSON(memory.DefaultAllocator, c.typ, text)
		if err != nil {
			t.Fatal(err)
		}
		schema := arrow.NewSchema([]arrow.Field{{Name: "k", Type: c.typ, Nullable: true}}, nil)
		batch := array.NewRecordBatch(schema, []arrow.Array{all}, rows)
		where, err := parquetio.ByKeys(func() (array.RecordReader, error) {
			keys := []arrow.RecordBatch{batch.NewSlice(0, firstOther), batch.NewSlice(lastOther+1, rows)}
			return array.NewRecordReader(schema, keys)
		})
		if err != nil || where.ManyKeys == nil {
			t.Fatalf("%s: got %v, %v", c.typ, where, err)
		}
		f := filter.Compile(where, schema)
		for row := range int64(rows) {
			one := array.NewSlice(all, row, row+1)
			passes := slices.Contains(f.Select([]int32{0}, func(string) arrow.Array { return one }), 0)
			if !passes && (row < firstOther || row > lastOther) {
				t.Fatalf("%s: key %s does not pass", c.typ, values[row])
			}
			if passes && !f.MayMatch(func(string) filter.Stats { return filter.Measure(one) }) {
				t.Fatalf("%s: %s passes, and its statistics do not", c.typ, values[row])
			}
		}
	}
}
