package project

import (
	"context"
	"fmt"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/internal/wait"
)

// leastPlanningTime is given also where the timeout is shorter, since most refreshes do not plan.
const leastPlanningTime = 3 * time.Second

// inTime has a table's timeout stop the parsing or planning that happens outside a refresh.
func inTime[T any](ctx context.Context, t *config.Table, step func(context.Context) (T, error)) (T, error) {
	if t.Timeout == 0 {
		return step(ctx)
	}
	limited, cancel := wait.WithTimeout(ctx, max(t.Timeout, leastPlanningTime))
	defer cancel()
	result, err := step(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("planning the query passed its timeout of %s; simplify the query, or raise that at %s",
			config.FormatDuration(t.Timeout), t.KeyAt("timeout"))
	}
	return result, err
}

// PlanInTime is Plan within the table's timeout.
func (p *Project) PlanInTime(ctx context.Context, t *Table, pins *Pins) (*Planned, error) {
	return inTime(ctx, t.Table, func(ctx context.Context) (*Planned, error) { return p.Plan(ctx, t, pins) })
}
