package delta

import (
	"context"
	"errors"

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

// Engine evaluates plans. It keeps nothing from one call to the next, and is not
// for concurrent use.
type Engine struct {
	kernel *kernel.Kernel
	runs   int
}

// Open starts an engine.
func Open(options Options) (*Engine, error) {
	k, err := kernel.Open(kernel.Options{MemoryLimit: options.MemoryLimit, TimeZone: options.TimeZone, SpillDir: options.SpillDir})
	if err != nil {
		return nil, err
	}
	return &Engine{kernel: k}, nil
}

// Close frees the engine. Close its results first.
func (e *Engine) Close() { e.kernel.Close() }

// begin makes a workspace, which the caller must close.
func (e *Engine) begin(ctx context.Context, plan *ir.Plan) *workspace {
	e.runs++
	w := &workspace{ctx: ctx, kernel: e.kernel, plan: plan, schema: sq.F(`"$%s"`, sq.Int(e.runs))}
	w.reset()
	return w
}
