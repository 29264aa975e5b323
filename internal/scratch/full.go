package scratch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Explain adds the cure to an error that comes of a full temporary folder, and returns any other as it is.
func Explain(err error) error {
	failed, ok := errors.AsType[*fs.PathError](err)
	if !ok || !errors.Is(failed, syscall.ENOSPC) && !errors.Is(failed, syscall.EDQUOT) ||
		!strings.HasPrefix(failed.Path, filepath.Join(os.TempDir(), "refresher-")) ||
		strings.Contains(err.Error(), "set TMPDIR") {
		return err
	}
	return fmt.Errorf("%w; set TMPDIR to a folder with more room", err)
}
