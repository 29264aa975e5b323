package delta

import (
	"context"
	"errors"
	"sync"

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

	mu sync.Mutex
	// kernels ends with the one in use. The others were lost to internal errors.
	kernels []*kernel.Kernel
	runs    int
}

// roomRows is so many that one refresh of this size keeps every core busy.
const roomRows = 2 << 20

// Open starts an engine.
func Open(options Options) (*Engine, error) {
	e := &Engine{
		options: kernel.Options{MemoryLimit: options.MemoryLimit, TimeZone: options.TimeZone, SpillDir: options.SpillDir},
		room:    semaphore.NewWeighted(roomRows),
	}
	k, err := kernel.Open(e.options)
	if err != nil {
		return nil, err
	}
	e.kernels = append(e.kernels, k)
	return e, nil
}

// Close frees the engine. Close its results first.
func (e *Engine) Close() {
	for _, k := range e.kernels {
		k.Close()
	}
}

// begin makes a workspace, which the caller must close.
func (e *Engine) begin(ctx context.Context, plan *ir.Plan) *workspace {
	w := &workspace{&session{ctx: ctx, engine: e}, plan}
	w.reset()
	return w
}

// connect returns a connection with an empty schema of its own.
func (e *Engine) connect(ctx context.Context) (*kernel.Kernel, sq.SQL, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.runs++
	schema, owner := sq.F(`"$%s"`, sq.Int(e.runs)), e.kernels[len(e.kernels)-1]
	if owner.Run(ctx, "CREATE SCHEMA "+schema) != nil {
		var err error
		if err = ctx.Err(); err == nil {
			owner, err = kernel.Open(e.options)
		}
		if err != nil {
			return nil, "", err
		}
		e.kernels = append(e.kernels, owner)
		if err := owner.Run(ctx, "CREATE SCHEMA "+schema); err != nil {
			return nil, "", err
		}
	}
	k, err := owner.Connect()
	return k, schema, err
}

// admit waits until there is room for a refresh that starts from so many rows.
// The room is held until the workspace is closed.
func (w *workspace) admit(rows int64) {
	rows = min(max(rows, 1), roomRows)
	if w.check(w.engine.room.Acquire(w.ctx, rows)) {
		w.room += rows
	}
}
