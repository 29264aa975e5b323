package refresh

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/refresher/refresher/internal/parquetio"
)

// shareReads sizes the cache through which tables share what they read from
// sources, and has Go's collector make room for it. The kernel's memory limit
// covers neither.
func (p *Project) shareReads() {
	const leastHeap = 256 << 20
	limit := p.memoryLimit()
	if system, err := memlimit.FromSystem(); limit == 0 && err == nil {
		limit = int64(min(system, math.MaxInt64))
	}
	cache := limit / 5
	if len(p.config.Tables) == 1 {
		cache = 0
	}
	parquetio.SetCacheBytes(cache)
	if limit > 0 && os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(200)
		debug.SetMemoryLimit(max(limit*3/8, leastHeap))
	}
}
