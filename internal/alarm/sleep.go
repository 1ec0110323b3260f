package alarm

import (
	"context"
	"time"
)

// Sleep pauses for a short while, as between two tries. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
