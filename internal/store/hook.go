package store

import (
	"context"
	"errors"
	"sync/atomic"
)

// Call describes one call to storage or to a catalog.
type Call struct {
	// Op is read, size, write, create, delete or list for storage, and catalog-load, catalog-list,
	// catalog-stage, catalog-commit or catalog-drop for a catalog with a database or server.
	Op string
	// Location is the object or folder, or the name of the catalog's table.
	Location string
}

// Hook stands between a caller and storage. It makes the call take effect by calling do.
type Hook func(ctx context.Context, call Call, do func() error) error

type hookKey struct{}

// WithHook returns a context whose calls pass through the hooks already in ctx, then through hook.
func WithHook(ctx context.Context, hook Hook) context.Context {
	outer, ok := ctx.Value(hookKey{}).(Hook)
	if !ok {
		return context.WithValue(ctx, hookKey{}, hook)
	}
	return context.WithValue(ctx, hookKey{}, Hook(func(ctx context.Context, call Call, do func() error) error {
		return outer(ctx, call, func() error { return hook(ctx, call, do) })
	}))
}

// Do makes one call under the hooks and counters of ctx. Catalogs use it for calls to their servers.
func Do(ctx context.Context, call Call, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	count(ctx, 1, 0, 0)
	if hook, ok := ctx.Value(hookKey{}).(Hook); ok {
		return hook(ctx, call, do)
	}
	return do()
}

// ErrInjected is the error of a call that a Fault failed.
var ErrInjected = errors.New("injected fault")

// Fault fails one call, chosen by its number. Install it with WithHook(ctx, fault.Hook).
type Fault struct {
	At    int64 // the call to fail, counted from 0
	After bool  // let the call take effect first, as when a reply is lost
	Crash bool  // fail every later call too, so that nothing can be cleaned up

	calls atomic.Int64
}

// Hook is the fault's Hook.
func (f *Fault) Hook(_ context.Context, _ Call, do func() error) error {
	n := f.calls.Add(1) - 1
	if n < f.At || n > f.At && !f.Crash {
		return do()
	}
	if n == f.At && f.After {
		_ = do() // The reply is lost, whatever it said.
	}
	return ErrInjected
}

// Fired reports whether the chosen call was reached. A sweep ends when it is not.
func (f *Fault) Fired() bool { return f.calls.Load() > f.At }
