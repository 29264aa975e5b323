package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
)

var errTimeout = errors.New("it passed --timeout")

// within stops work after a time, unless that is 0.
func within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	if limit == 0 {
		return work(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := work(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w of %s; raise that, or leave it out", errTimeout, config.FormatDuration(limit))
	}
	return err
}
