package kernel_test

import (
	"testing"

	"github.com/refresher/refresher/internal/kernel"
)

func TestAllOfALargeTableCanSpill(t *testing.T) {
	k := openWith(t, kernel.Options{MemoryLimit: 64 << 20})
	if err := k.ExpectManyRows(t.Context(), 2); err != nil {
		t.Fatal(err)
	}
	// By DuckDB's defaults, over 3 MiB of this stay in memory.
	if _, err := k.Create(t.Context(), "t", "SELECT true AS a, false AS b FROM range(6000000)"); err != nil {
		t.Fatal(err)
	}
	if err := k.Resize(t.Context(), 2<<20, 0); err != nil {
		t.Error(err)
	}
}
