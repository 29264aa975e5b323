package kernel_test

import (
	"errors"
	"testing"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/paging"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

func TestPagedKernelHoldsWhatCannotSpill(t *testing.T) {
	const lists = "CREATE TABLE t AS SELECT list(i) AS l FROM range(3000000) r(i)"
	options := kernel.Options{MemoryLimit: 16 << 20}
	if err := openWith(t, options).Run(t.Context(), lists); !errors.Is(err, kernel.ErrOutOfMemory) {
		t.Fatalf("an ordinary kernel gave %v", err)
	}
	options.Paged = true
	k, err := kernel.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	err = k.Run(t.Context(), lists)
	sum, failure := k.Numbers(t.Context(), "SELECT sum(list_sum(l))::BIGINT FROM t")
	during := paging.Bytes()
	if k.Close(); errors.Join(err, failure) != nil || sum[0] != 3000000*2999999/2 {
		t.Fatalf("got %v, %v and %v", sum, err, failure)
	}
	if during < 16<<20 || paging.Bytes() > during/2 {
		t.Errorf("%d bytes were paged, and %d are left", during, paging.Bytes())
	}
}

// There is more than the process may keep mapped, and ordinary memory lies in between.
func TestMemoryPastTheShareIsPagedAndKeepsItsValues(t *testing.T) {
	testenv.LongOnly(t)
	defer budget.Use(*budget.Current())
	budget.Set(64 << 20)
	k := openWith(t, kernel.Options{Threads: 2})
	const value = "repeat(md5(i::VARCHAR), 100)"
	err := k.Run(t.Context(), "CREATE TABLE t AS SELECT i, "+value+" AS v FROM range(140000) r(i)")
	equal, failure := k.Numbers(t.Context(), "SELECT count(*) FROM t WHERE v = "+value)
	if errors.Join(err, failure) != nil || equal[0] != 140000 || paging.Bytes() < 64<<20 {
		t.Errorf("got %v, %v and %v, with %d bytes paged", equal, err, failure, paging.Bytes())
	}
}
