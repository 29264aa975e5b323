package scratch

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyAFullTemporaryFolderIsExplained(t *testing.T) {
	spilled := filepath.Join(os.TempDir(), "refresher-spill-1", "rows")
	for cause, want := range map[*fs.PathError]int{
		{Op: "write", Path: spilled, Err: syscall.ENOSPC}:           1,
		{Op: "write", Path: spilled, Err: syscall.EIO}:              0,
		{Op: "write", Path: "/warehouse/rows", Err: syscall.ENOSPC}: 0,
	} {
		if got := Explain(Explain(fmt.Errorf("land: %w", cause))); strings.Count(got.Error(), "set TMPDIR") != want {
			t.Errorf("got %v", got)
		}
	}
}
