package delta

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
)

// ErrEvaluation reports SQL that failed on the data, as a bad cast does. If an
// incremental refresh fails so, a rebuild may still succeed.
var ErrEvaluation = errors.New("the query failed")

// Options configure an Engine. The zero value is valid.
type Options struct {
	// MemoryLimit bounds the kernel's memory, in bytes; beyond it, it spills.
	MemoryLimit int64
	// TimeZone must be the one that plans were made in; the default is UTC.
	TimeZone string
	// SpillDir is where a folder to spill to is made; the default is the system's.
	SpillDir string
}

// Engine evaluates plans. It is safe for concurrent use: small refreshes overlap,
// and large ones take turns.
type Engine struct {
	options kernel.Options
	// room is in rows that refreshes under way start from.
	room *semaphore.Weighted
	// naming guards the names that users' SQL refers to, which all sessions share.
	naming sync.Mutex

	admitted atomic.Int64

	mu sync.Mutex
	// kernels has the one in use, by whether it is the light one.
	kernels map[bool]*kernel.Kernel
	// opened also has those that were lost to internal errors.
	opened []*kernel.Kernel
	runs   int
}

const (
	// roomRows is so many that one refresh of this size keeps every core busy.
	roomRows = 2 << 20
	// leastMemory is twice what a refresh may need, however small it is: the light
	// kernel has half of the limit.
	leastMemory = 96 << 20
	// fewRows is a size of sources at which one core is as fast as many.
	fewRows = 50_000
)

// A refresh is dozens of small statements, which cost more to optimize and to
// spread over threads than to run. The light kernel does little of either. It
// serves where the sources are small, or other refreshes fill the cores.
var lightOptimizers = []string{"filter_pushdown", "build_side_probe_side", "top_n", "deliminator"}

// Open prepares an engine.
func Open(options Options) (*Engine, error) {
	if _, err := time.LoadLocation(options.TimeZone); err != nil {
		return nil, err
	}
	return &Engine{
		options: kernel.Options{MemoryLimit: options.MemoryLimit, TimeZone: options.TimeZone, SpillDir: options.SpillDir},
		room:    semaphore.NewWeighted(roomRows), kernels: map[bool]*kernel.Kernel{},
	}, nil
}

// Close frees the engine. Close its results first.
func (e *Engine) Close() {
	for _, k := range e.opened {
		k.Close()
	}
}

// begin makes a workspace, which the caller must close.
func (e *Engine) begin(ctx context.Context, plan *ir.Plan) *workspace {
	w := &workspace{&session{ctx: ctx, engine: e}, plan}
	w.reset()
	return w
}

// admit is begin for a refresh that starts from so many rows, of sources that have
// total. It waits until there is room, and holds that until the workspace is closed.
func (e *Engine) admit(ctx context.Context, plan *ir.Plan, rows, total int64) *workspace {
	w := &workspace{&session{ctx: ctx, engine: e}, plan}
	room := max(rows, 1)
	if limit := e.options.MemoryLimit; limit > 0 {
		room = max(room, roomRows*leastMemory/limit)
	}
	room = min(room, roomRows)
	if w.err = e.room.Acquire(ctx, room); w.err != nil {
		return w
	}
	crowded := e.admitted.Add(1) >= int64(runtime.GOMAXPROCS(0)) && room < roomRows/2 && rows < total/4
	w.room, w.light = room, (crowded || total < fewRows) && plan.Whole == ""
	w.reset()
	return w
}

// connect returns a connection with an empty schema of its own.
func (e *Engine) connect(ctx context.Context, light bool) (*kernel.Kernel, sq.SQL, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.runs++
	schema := sq.F(`"$%s"`, sq.Int(e.runs))
	if e.kernels[light] == nil || e.kernels[light].Run(ctx, "CREATE SCHEMA "+schema) != nil {
		if err := ctx.Err(); err != nil {
			return nil, "", err
		}
		options := e.options
		if light {
			options.Threads, options.Optimizers = 1, lightOptimizers
			options.MemoryLimit = max(options.MemoryLimit/2, min(options.MemoryLimit, 2*leastMemory))
		}
		k, err := kernel.Open(options)
		if err != nil {
			return nil, "", err
		}
		e.kernels[light], e.opened = k, append(e.opened, k)
		if err := k.Run(ctx, "CREATE SCHEMA "+schema); err != nil {
			return nil, "", err
		}
	}
	k, err := e.kernels[light].Connect()
	return k, schema, err
}
