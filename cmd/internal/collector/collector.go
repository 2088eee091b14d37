// Package collector tunes Go's garbage collector for a daemon that mostly waits, and whose heap is mostly long-lived.
//
// It imports only the standard library.
package collector

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// By default the heap may double between collections. A fixed lower share would not do: it would have a small heap
// collected all the time, or leave a large one tens of MiB of garbage.
const (
	garbageBytes           = 5 << 20
	minPercent, maxPercent = 12, 50
)

// Tune adjusts the collector to the size of the heap until ctx ends. It leaves a GOGC from the environment alone.
func Tune(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	live, inForce := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 0
	for {
		metrics.Read(live)
		if percent := percentFor(live[0].Value.Uint64()); percent != inForce {
			debug.SetGCPercent(percent)
			inForce = percent
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func percentFor(liveBytes uint64) int {
	return int(min(max(100*garbageBytes/(liveBytes+1), minPercent), maxPercent))
}
