package kernel

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// patience is how long a call has to heed its interrupt.
	patience = time.Second
	// interruptEvery repeats the interrupt, since DuckDB forgets one that comes before its statement starts.
	interruptEvery = 20 * time.Millisecond
)

var abandoned atomic.Int64

// Abandoned counts the calls that were given up and are still running. Each keeps its memory, and the
// cores that nothing else wants, until it ends or the process does.
func Abandoned() int { return int(abandoned.Load()) }

// call is a call into DuckDB that may take long.
type call struct {
	run, interrupt func()
	// free releases what run uses, once an abandoned call has ended.
	free func()
}

// await makes the call, interrupts it if ctx ends, and reports whether it returned. DuckDB looks for an
// interrupt between chunks, and not inside an expression or while it plans. So a call that does not return
// is abandoned: it goes on in the background, and all that it uses or writes to is then its own.
func (c call) await(ctx context.Context) (returned bool) {
	if ctx.Done() == nil {
		c.run()
		return true
	}
	done, caller := make(chan struct{}), new(thread)
	go func() {
		defer close(done)
		caller.run(c.run)
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	if c.interruptUntil(done, time.After(patience)) {
		return true
	}
	abandoned.Add(1)
	caller.demote()
	go func() {
		c.interruptUntil(done, nil)
		c.free()
		abandoned.Add(-1)
	}()
	return false
}

func (c call) interruptUntil(done <-chan struct{}, deadline <-chan time.Time) (returned bool) {
	for {
		c.interrupt()
		select {
		case <-done:
			return true
		case <-deadline:
			return false
		case <-time.After(interruptEvery):
		}
	}
}
