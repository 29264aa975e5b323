package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/refresher/refresher/internal/kernel"
)

// shedAbandoned starts serve again in the same process if a query that was given up is still running.
// Nothing else stops that, and it would keep its cores and memory, and be joined by one more in each run.
func (s *server) shedAbandoned(ctx context.Context) {
	if kernel.Abandoned() == 0 || ctx.Err() != nil {
		return
	}
	// A new start would not have the old definitions to fall back on.
	if s.reload(ctx); s.complaint != "" || ctx.Err() != nil {
		return
	}
	s.log().Warn("starting again, to end a query that passed its timeout and cannot be interrupted")
	// The new start would not know of a signal that this one had caught, so from here on a signal ends the process.
	if signal.Reset(os.Interrupt, syscall.SIGTERM); ctx.Err() != nil {
		return
	}
	program, err := os.Executable()
	if err == nil {
		err = syscall.Exec(program, os.Args, os.Environ())
	}
	s.log().Error("cannot start again; restart serve to free what that query holds", "error", err)
}
