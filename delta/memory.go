package delta

import (
	"context"

	"github.com/refresher/refresher/delta/internal/rel"
)

// WithinMemory calls work, which uses an Engine with the context that it is given. If work runs out of memory, or
// meets rows so long that it would, it is called again, at most twice. The engine then runs it alone and frugally,
// and at last in paged memory: more slowly, in far less. So work must leave nothing behind when it fails.
func WithinMemory(ctx context.Context, work func(context.Context) error) error {
	return rel.WithinMemory(ctx, work)
}
