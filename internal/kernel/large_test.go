package kernel_test

import (
	"testing"

	"github.com/refresher/refresher/internal/kernel"
)

func TestAllOfALargeTableCanSpill(t *testing.T) {
	k := openWith(t, kernel.Options{MemoryLimit: 64 << 20})
	large, err := k.Connect()
	if err != nil {
		t.Fatal(err)
	}
	if err := large.ExpectManyRows(t.Context(), 2); err != nil {
		t.Fatal(err)
	}
	// By DuckDB's defaults, over 3 MiB of this stay in memory.
	if _, err := large.Create(t.Context(), "t", "SELECT true AS a, false AS b FROM range(6000000)"); err != nil {
		t.Fatal(err)
	}
	large.Close()
	size, err := k.Text(t.Context(), "SELECT current_setting('initial_column_segment_size')")
	if err != nil || size[0][0] != "2048" {
		t.Errorf("later tables start with %v bytes a column: %v", size, err)
	}
	if err := k.Resize(t.Context(), 2<<20, 0); err != nil {
		t.Error(err)
	}
}
