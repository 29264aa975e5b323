package kernel_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/paging"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

const lists = "CREATE TABLE t AS SELECT list(i) AS l FROM range(3000000) r(i)"

func TestPagedKernelHoldsWhatCannotSpill(t *testing.T) {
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

// ranApart runs a test again in a process of its own with a variable set, unless this is that process. The allocator
// and the paged file are set up once.
func ranApart(t *testing.T, variable, value string) bool {
	t.Helper()
	if os.Getenv(variable) == value {
		return false
	}
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), variable+"="+value)
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return true
}

func TestNothingIsPagedBecauseTheHostHasManyCores(t *testing.T) {
	if ranApart(t, "DUCKDB_JE_MALLOC_CONF", "narenas:192") {
		return
	}
	budget.Set(512 << 20)
	err := openWith(t, kernel.Options{Threads: 1}).Run(t.Context(), "CREATE TABLE t AS FROM range(100000)")
	if err != nil || paging.Bytes() > 0 {
		t.Errorf("got %v, with %d bytes paged", err, paging.Bytes())
	}
}

func TestOnlyWorkThatLackedRoomBlamesTheTemporaryFolder(t *testing.T) {
	if ranApart(t, "REFRESHER_TEST_APART", "1") {
		return
	}
	options := kernel.Options{MemoryLimit: 16 << 20, Threads: 1, SpillDir: t.TempDir()}
	t.Setenv("TMPDIR", options.SpillDir+"/missing")
	if _, err := new(paging.Buffers).Make(1); err == nil {
		t.Fatal("a buffer was paged to a folder that does not exist")
	}
	k := openWith(t, options)
	if err := k.Run(t.Context(), lists); !errors.Is(err, kernel.ErrOutOfMemory) {
		t.Errorf("after a buffer was refused, a kernel that is too small gave %v", err)
	}
	defer paging.Prefer()()
	if err := k.Run(t.Context(), lists); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("a kernel that could not page gave %v", err)
	}
}
