package scan

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/internal/budget"
)

const (
	// linkBytes is about what a key takes in the index besides its own bytes, while it is spilled too.
	linkBytes = 112
	// Runs are merged until each has runGrowth times the entries of all after it. While files are being
	// loaded that waits, up to mostRuns.
	runGrowth, mostRuns = 4, 64
)

// equalityFile numbers a loaded equality delete file, from 1.
type equalityFile uint32

// equalityIndex has the keys of all the equality delete files that were loaded. One lookup finds every file that
// deletes a row, however many there are. What does not fit in the budget's share for keys goes to runs on disk,
// which the collector closes.
type equalityIndex struct {
	files    cache[equalityFile]
	lastFile atomic.Uint32

	mu     sync.RWMutex
	newest map[string]int // by encoded key: 1 + an index into links
	links  []equalityLink
	held   int64
	runs   []*equalityRun // the oldest first
	// unmerged is set from a spill until the next merge.
	unmerged atomic.Bool
}

type equalityLink struct {
	file  equalityFile
	older int
}

// add takes in some of a file's keys. Those of a file that fails halfway stay, under a number that nobody asks for.
func (x *equalityIndex) add(ctx context.Context, file equalityFile, columns []arrow.Array) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	room := budget.Current().Keys
	return eachKey(columns, func(_ int, key []byte) error {
		if x.newest == nil {
			x.newest = map[string]int{}
		}
		x.links = append(x.links, equalityLink{file, x.newest[string(key)]})
		x.newest[string(key)] = len(x.links)
		if x.held += linkBytes + int64(len(key)); x.held <= room {
			return nil
		}
		return x.spill(ctx)
	})
}

func (x *equalityIndex) spill(ctx context.Context) error {
	entries := make([]entry, 0, len(x.links))
	for key, at := range x.newest {
		for ; at != 0; at = x.links[at-1].older {
			entries = append(entries, entryOf([]byte(key), x.links[at-1].file))
		}
	}
	slices.SortFunc(entries, compareEntries)
	run, err := writeRun(int64(len(entries)), func() (e entry, _ error) {
		e, entries = entries[0], entries[1:]
		return e, nil
	})
	if err != nil {
		return err
	}
	clear(x.newest)
	x.links, x.held, x.runs = x.links[:0], 0, append(x.runs, run)
	if x.unmerged.Store(true); len(x.runs) < mostRuns {
		return nil
	}
	return x.merge(ctx)
}

// merge leaves few runs, since a lookup reads from each.
func (x *equalityIndex) merge(ctx context.Context) error {
	from, later := len(x.runs), int64(0)
	for i, run := range slices.Backward(x.runs) {
		if run.entries < runGrowth*later {
			from = i
		}
		later += run.entries
	}
	if from < len(x.runs) {
		merged, err := mergeRuns(ctx, x.runs[from:])
		if err != nil {
			return err
		}
		for _, run := range x.runs[from:] {
			run.file.Close()
		}
		x.runs = append(x.runs[:from], merged)
	}
	x.unmerged.Store(false)
	return nil
}

// mark adds to each row the sides of those files that delete it. They all compare the given columns.
func (x *equalityIndex) mark(
	ctx context.Context, rows []sides, columns []arrow.Array, files map[equalityFile]sides,
) error {
	if x.unmerged.Load() {
		x.mu.Lock()
		err := x.merge(ctx)
		if x.mu.Unlock(); err != nil {
			return err
		}
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	var buffer []byte
	if len(x.runs) > 0 {
		buffer = make([]byte, lastWindow*entryBytes)
	}
	return eachKey(columns, func(row int, key []byte) error {
		for at := x.newest[string(key)]; at != 0 && rows[row] != both; at = x.links[at-1].older {
			rows[row] |= files[x.links[at-1].file]
		}
		if len(x.runs) == 0 {
			return nil
		}
		wanted := entryOf(key, 0)
		for i := 0; i < len(x.runs) && rows[row] != both; i++ {
			found, err := x.runs[i].find(&wanted, files, buffer)
			if err != nil {
				return err
			}
			rows[row] |= found
		}
		return nil
	})
}
