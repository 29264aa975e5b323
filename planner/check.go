package planner

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/refresher/refresher/delta"
)

// Check binds a condition that each row of a plan's result should meet. It may read the result's
// columns and the clock. A fault in it is an *Error.
func (p *Planner) Check(ctx context.Context, of *delta.Plan, condition string) (delta.Check, error) {
	const before, after = "SELECT (", "\n) AS met FROM this_table"
	expr, err := p.condition(ctx, before+strings.TrimRight(condition, "; \t\n")+after, of.Schema())
	if mistake, ok := errors.AsType[*Error](err); ok {
		mistake.Message, mistake.Offset = "check: "+mistake.Message, min(max(mistake.Offset-len(before), -1), len(condition)-1)
		if strings.Contains(mistake.Hint, "current_date") {
			mistake.Hint = "write something like revenue >= 0"
		}
	}
	if err != nil {
		return delta.Check{}, err
	}
	bound, err := json.Marshal(expr)
	return delta.Check{Text: condition, Bound: bound}, err
}
