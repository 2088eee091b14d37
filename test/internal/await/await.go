// Package await waits for conditions, so that no test needs to sleep and hope.
package await

import (
	"context"
	"fmt"
	"time"
)

// patience only ends a wait that has failed. It is far beyond what any condition needs.
const patience = 3 * time.Minute

// Until polls check until it returns nil. If it gives up, its error holds the last one from check.
func Until(ctx context.Context, what string, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w (%w)", what, err, context.Cause(ctx))
		case <-time.After(pause):
		}
	}
}

// That turns a condition into what Until's check returns.
func That(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}
