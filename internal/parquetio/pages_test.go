package parquetio_test

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/paging"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

func TestLargePagesArePagedAndReadInSmallBatches(t *testing.T) {
	const rows, most = 3000, 16 << 10
	// The mean of all values tells nothing of the long ones.
	batch := lettered(column(t, arrow.ListOf(arrow.BinaryTypes.String), rows, func(i int) string {
		if i/100 == 20 {
			return fmt.Sprintf(`["%02000d"]`, i)
		}
		return `["x"]`
	}))
	stored := fileOf(t, batch, rows, parquet.WithDataPageSize(1), parquet.WithBatchSize(100),
		parquet.WithCompression(compress.Codecs.Snappy))
	want, err := rowsFound(t.Context(), stored.open(t), batch.Schema(), zset.Filter{}, parquetio.Scan{})
	succeed(t, err)
	shrink(t, most, 2*most)
	f := stored.open(t)
	columns, err := f.Columns(batch.Schema())
	succeed(t, err)
	var batches []parquetio.Batch
	var paged, largest int64
	succeed(t, f.Read(t.Context(), parquetio.Scan{Columns: columns}, func(b parquetio.Batch) error {
		batches = append(batches, b)
		paged, largest = max(paged, paging.Bytes()), max(largest, parquetio.Bytes(b.Columns))
		return nil
	}))
	// The batches outlive the pages.
	got := map[int64]string{}
	for _, b := range batches {
		for i, position := range b.Positions {
			got[position] = spelled(b.Columns, i)
		}
	}
	if len(got) != rows || !maps.Equal(got, want) || largest > most+most/8 {
		t.Errorf("got %d rows or other ones, up to %d bytes at once", len(got), largest)
	}
	if runtime.GOOS == "linux" && paged == 0 || paging.Bytes() != 0 {
		t.Errorf("%d bytes were paged, and %d are left", paged, paging.Bytes())
	}
}

func TestOversizedPageIsRefused(t *testing.T) {
	testenv.LongOnly(t)
	defer budget.Use(*budget.Current())
	budget.Set(512 << 20)
	const size = 4*budget.MaxValue + 1<<20
	data := memory.NewBufferBytes(make([]byte, size))
	for want, ends := range map[string][]int32{
		`column "a" has a value of at least 257 MiB`:             {0, size},
		`column "a": a few of its values take more than 256 MiB`: {0, 1, 2, 3, 4, 5, 6, 7, 8, size},
	} {
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(ends)), data}
		batch := lettered(array.MakeFromData(array.NewData(arrow.BinaryTypes.Binary, len(ends)-1, buffers, nil, 0, 0)))
		stored := fileOf(t, batch, 100, parquet.WithCompression(compress.Codecs.Snappy), parquet.WithStats(false))
		_, err := rowsFound(t.Context(), stored.open(t), batch.Schema(), zset.Filter{}, parquetio.Scan{})
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, parquetio.ErrCorrupt) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
