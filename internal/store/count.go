package store

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
)

// Counter totals the storage and catalog calls made under a context. The zero value is ready to use.
type Counter struct {
	requests, read, written atomic.Int64
}

// Requests returns the number of calls. A call counts once, however many retries, pages or parts
// it took, so the figure is the same on every kind of storage.
func (c *Counter) Requests() int64 { return c.requests.Load() }

// BytesRead returns the bytes of objects read.
func (c *Counter) BytesRead() int64 { return c.read.Load() }

// BytesWritten returns the bytes of objects written.
func (c *Counter) BytesWritten() int64 { return c.written.Load() }

type countersKey struct{}

// WithCounter returns a context whose calls are added to c, and to the counters already in ctx.
func WithCounter(ctx context.Context, c *Counter) context.Context {
	return context.WithValue(ctx, countersKey{}, append(slices.Clip(counters(ctx)), c))
}

func counters(ctx context.Context) []*Counter {
	all, _ := ctx.Value(countersKey{}).([]*Counter)
	return all
}

func count(ctx context.Context, requests, read, written int) {
	for _, c := range counters(ctx) {
		c.requests.Add(int64(requests))
		c.read.Add(int64(read))
		c.written.Add(int64(written))
	}
}

type countingWriter struct {
	ctx context.Context
	w   io.Writer
}

func (w countingWriter) Write(p []byte) (int, error) {
	n, err := w.w.Write(p)
	count(w.ctx, 0, 0, n)
	return n, err
}
