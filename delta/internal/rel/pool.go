package rel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/paging"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/internal/wait"
)

// Pool makes workspaces in two embedded databases. It is safe for concurrent use:
// small refreshes overlap, and large ones take turns.
//
// A refresh is dozens of small statements, which cost more to optimize and to
// spread over threads than to run. The single-threaded engine does little of
// either. It serves where the sources are small, or other refreshes fill the cores.
type Pool struct {
	options kernel.Options
	// spillAbove, unless it is 0, lowers the limit for work that can be tried again.
	spillAbove int64
	// smallSources is a number of rows below which one core is as fast as many.
	smallSources int64
	// room is in rows that refreshes under way start from.
	room *semaphore.Weighted
	// naming guards the names that users' SQL refers to, which all sessions share.
	naming wait.Lock

	admitted atomic.Int64
	// paged counts the workspaces that are.
	paged atomic.Int64

	mu sync.Mutex
	// parallel and singleThreaded are the engines in use. Each starts when it is first needed.
	parallel, singleThreaded *kernel.Kernel
	// opened also has those that were lost to internal errors.
	opened []*kernel.Kernel
	runs   int
}

const (
	// roomRows is so many that one refresh of this size keeps every core busy.
	roomRows = 2 << 20
	// leastMemory is twice what a refresh may need, however small it is: each
	// engine has half of the limit.
	leastMemory = 96 << 20
)

var singleThreadedOptimizers = []string{"filter_pushdown", "build_side_probe_side", "top_n", "deliminator"}

// NewPool starts nothing. Sources with fewer rows than smallSources in all get one thread.
func NewPool(options kernel.Options, spillAbove, smallSources int64) *Pool {
	return &Pool{
		options: options, spillAbove: spillAbove, smallSources: smallSources, room: semaphore.NewWeighted(roomRows),
	}
}

// Close frees the databases. Close the workspaces first.
func (p *Pool) Close() {
	for _, k := range p.opened {
		k.Close()
	}
}

func (p *Pool) newWorkspace(ctx context.Context, plan *ir.Plan) *Workspace {
	return &Workspace{&session{Ctx: ctx, pool: p, frugal: tryOf(ctx) >= frugalTry}, plan}
}

// Begin makes a workspace, which the caller must close.
func (p *Pool) Begin(ctx context.Context, plan *ir.Plan) *Workspace {
	w := p.newWorkspace(ctx, plan)
	w.reset()
	return w
}

// Admit is Begin for a refresh that starts from so many rows, of sources that have
// total. It waits until there is room, and holds that until the workspace is closed.
func (p *Pool) Admit(ctx context.Context, plan *ir.Plan, rows, total int64) *Workspace {
	w := p.newWorkspace(ctx, plan)
	room := max(rows, 1)
	w.fewRows = rows < roomRows
	if w.frugal {
		room = roomRows
	}
	if limit := p.options.MemoryLimit; limit > 0 {
		room = max(room, roomRows*leastMemory/limit)
	}
	room = min(room, roomRows)
	if w.Err = wait.Acquire(ctx, p.room, room); w.Err != nil {
		return w
	}
	crowded := p.admitted.Add(1) >= int64(runtime.GOMAXPROCS(0)) && room < roomRows/2 && rows < total/4
	w.room, w.singleThreaded = room, (crowded || total < p.smallSources) && plan.Whole == "" && !w.frugal
	w.reset()
	return w
}

// page makes the parallel engine paged from its next connection on, until end is called.
func (p *Pool) page() (end func()) {
	p.paged.Add(1)
	done := paging.Prefer()
	return func() {
		p.paged.Add(-1)
		done()
	}
}

// connect returns a connection with an empty schema of its own, for a workspace that holds so much room.
func (p *Pool) connect(ctx context.Context, singleThreaded bool, room int64) (*kernel.Kernel, sq.SQL, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	engine, options := &p.parallel, p.options
	if singleThreaded {
		engine, options.Threads, options.Optimizers = &p.singleThreaded, 1, singleThreadedOptimizers
	} else if tryOf(ctx) >= frugalTry {
		options.Threads = 1
	}
	// The engines share the limit, unless one workspace has all the room, or is all that a command does. The
	// share changes only between such workspaces, and so never under a running statement.
	shared := room > 0 && room < roomRows
	if shared {
		options.MemoryLimit /= 2
	}
	if p.spillAbove > 0 && (shared || tryOf(ctx) == firstTry) {
		options.MemoryLimit = min(options.MemoryLimit, p.spillAbove)
	}
	if !singleThreaded && p.paged.Load() > 0 {
		options.MemoryLimit, options.Threads = paging.Stretched(p.options.MemoryLimit), 1
	}
	p.runs++
	// With its catalog, because a view in another catalog looks for a bare schema there.
	schema := sq.F(`%s."$%s"`, kernel.Catalog, sq.Int(p.runs))
	if *engine == nil || (*engine).Run(ctx, "CREATE SCHEMA "+schema) != nil {
		if err := ctx.Err(); err != nil {
			return nil, "", err
		}
		k, err := kernel.Open(options)
		if err != nil {
			return nil, "", err
		}
		*engine, p.opened = k, append(p.opened, k)
		if err := k.Run(ctx, "CREATE SCHEMA "+schema); err != nil {
			return nil, "", err
		}
	}
	// A workspace without room makes do with what those that have some were given.
	if room > 0 || p.admitted.Load() == 0 {
		if err := (*engine).Resize(ctx, options.MemoryLimit, options.Threads); err != nil {
			return nil, "", err
		}
	}
	k, err := (*engine).Connect()
	return k, schema, err
}
