package kernel

import (
	"context"
	"sync"

	"github.com/refresher/refresher/internal/sq"
)

// blockBytes is the size of DuckDB's blocks.
const blockBytes = 256 << 10

// ExpectManyRows suits the connection, until it is closed, to tables of so many columns that may be far larger
// than the kernel's MemoryLimit. Small tables then cost more.
func (k *Kernel) ExpectManyRows(ctx context.Context, columns int) error {
	limit := k.options.MemoryLimit
	if limit == 0 {
		return nil
	}
	threads := int64(Threads(limit))
	// A join would otherwise take nearly all, and leave too little to read its input and store its result.
	operators := string(sq.Int(limit-min(limit/2, threads*threadBytes))) + "B"
	if err := k.Run(ctx, "SET SESSION operator_memory_limit = "+sq.String(operators)); err != nil {
		return err
	}
	// A column's first segment in each row group never spills, unless it is a whole block. So 32 KiB would stay
	// for every column of every row group. But each thread then fills a block of values and one of NULLs for each.
	if threads*int64(columns)*2*blockBytes > limit/4 {
		return nil
	}
	k.wholeBlocks.Lock()
	defer k.wholeBlocks.Unlock()
	k.wholeBlocks.wanted[k.guest] = true
	return k.Run(ctx, "SET GLOBAL initial_column_segment_size = "+sq.Int(blockBytes))
}

// wholeBlocks has the connections that want columns to start with a whole block, which is one setting for all.
type wholeBlocks struct {
	sync.Mutex
	wanted map[int64]bool
}

func (k *Kernel) endManyRows() {
	k.wholeBlocks.Lock()
	defer k.wholeBlocks.Unlock()
	last := k.wholeBlocks.wanted[k.guest] && len(k.wholeBlocks.wanted) == 1
	if delete(k.wholeBlocks.wanted, k.guest); last {
		_ = k.Run(context.Background(), "RESET GLOBAL initial_column_segment_size") // at worst, small tables cost more
	}
}
