// Package wait sleeps in a way that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For says whether the whole time has passed before the context ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
