package refresh

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// memoryLimit is the engine's limit in bytes, or 0 for the engine's own default.
func (p *Project) memoryLimit() int64 {
	return limitWithin(p.config.MemoryLimit, memlimit.FromCgroup)
}

// limitWithin defaults to half of the container's limit. The rest is for Go's
// heap, which holds the files being read and written, and which the engine's
// limit does not cover.
func limitWithin(configured int64, container func() (uint64, error)) int64 {
	if configured > 0 {
		return configured
	}
	limit, err := container()
	if err != nil || limit > math.MaxInt64/2 {
		return 0
	}
	return int64(limit / 2)
}
