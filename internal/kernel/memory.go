package kernel

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/refresher/refresher/internal/paging"
	"github.com/refresher/refresher/internal/sq"
)

// ErrOutOfMemory is in the chain of an Error whose statement could not spill enough.
var ErrOutOfMemory = errors.New("the rows that must be in memory at once do not fit in memory_limit; raise that")

// outOfDisk replaces DuckDB's account of a full spill folder.
const outOfDisk = "the temporary folder has no room for the rows that do not fit in memory; " +
	"set TMPDIR to a folder with more room, or raise memory_limit"

// threadBytes is about the least that a thread needs, to join and sort while it spills.
const threadBytes = 128 << 20

// Threads returns how many threads so much memory can serve. No limit, or 0, serves one for each core.
func Threads(memoryLimit int64) int {
	cores := runtime.GOMAXPROCS(0)
	if memoryLimit == 0 {
		return cores
	}
	return int(min(max(memoryLimit/threadBytes, 1), int64(cores)))
}

// memorySettings are DuckDB's settings for a limit, with the given threads or else as many as it can serve.
func memorySettings(limit int64, threads int) map[string]string {
	if threads == 0 {
		threads = Threads(limit)
	}
	settings := map[string]string{"threads": string(sq.Int(threads))}
	if limit > 0 {
		settings["memory_limit"] = fmt.Sprintf("%dB", limit)
	}
	return settings
}

// Resize changes the MemoryLimit and Threads of a kernel that Open returned. Its tables spill if they must.
func (k *Kernel) Resize(ctx context.Context, memoryLimit int64, threads int) error {
	if memoryLimit == k.options.MemoryLimit && threads == k.options.Threads {
		return nil
	}
	// If this stops halfway, the next call must not take either setting for made.
	k.options.Threads = -1
	settings := memorySettings(memoryLimit, threads)
	set := func(name string) error {
		return k.Run(ctx, sq.F("SET GLOBAL %s = %s", sq.Ident(name), sq.String(settings[name])))
	}
	if Abandoned() > 0 {
		// To change the threads DuckDB waits for each to end, and the abandoned call may hold more than the limit.
		if memoryLimit > 0 {
			_ = set("memory_limit")
		}
		return ctx.Err()
	}
	for name := range settings {
		if err := set(name); err != nil {
			return err
		}
	}
	k.options.MemoryLimit, k.options.Threads = memoryLimit, threads
	return nil
}

// Unwrap gives ErrOutOfMemory, or nil.
func (e *Error) Unwrap() error { return e.cause }

// reword replaces the message of an Exhausted error, since DuckDB advises settings that no user can reach.
func (e *Error) reword(outOfMemory bool) {
	for _, sign := range []string{"max_temp_directory_size", "No space left on device", "Disk quota exceeded"} {
		if strings.Contains(e.Message, sign) {
			e.Message = outOfDisk
			return
		}
	}
	if outOfMemory && paging.LackedRoom() {
		e.Message = outOfDisk
	} else if outOfMemory {
		e.Message, e.cause = ErrOutOfMemory.Error(), ErrOutOfMemory
	}
}
