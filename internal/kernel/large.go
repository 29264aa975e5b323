package kernel

import (
	"context"

	"github.com/refresher/refresher/internal/sq"
)

// blockBytes is the size of DuckDB's blocks.
const blockBytes = 256 << 10

// ExpectManyRows suits the connection to tables of so many columns that may be far larger than the kernel's
// MemoryLimit. Small tables then cost more.
func (k *Kernel) ExpectManyRows(ctx context.Context, columns int) error {
	memoryLimit := k.options.MemoryLimit
	if memoryLimit == 0 {
		return nil
	}
	threads := int64(Threads(memoryLimit))
	// A join would otherwise take nearly all, and leave too little to read its input and store its result.
	operators := memoryLimit - min(memoryLimit/2, threads*threadBytes)
	settings := []sq.SQL{sq.F("SET SESSION operator_memory_limit = %s", sq.String(string(sq.Int(operators))+"B"))}
	// A column's first segment in each row group never spills, unless it is a whole block. So 32 KiB would stay
	// for every column of every row group. But each thread then fills a block of values and one of NULLs for each.
	if threads*int64(columns)*2*blockBytes <= memoryLimit/4 {
		settings = append(settings, "SET SESSION initial_column_segment_size = "+sq.Int(blockBytes))
	}
	return k.Run(ctx, settings...)
}
