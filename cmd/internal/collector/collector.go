// Package collector sets how often Go collects garbage in a daemon.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// By default a heap may double between collections, which a large one cannot afford.
	leastPercent, mostPercent = 25, 100
	// A small heap may grow by this much. With a quarter of it, a busy daemon spent a third of its CPU time on collections.
	headroomBytes = 12 << 20
)

// Pace trades CPU for memory as the heap grows, for the life of the process. It does nothing if GOGC is set.
func Pace() {
	if os.Getenv("GOGC") == "" {
		afterCollection(0)
	}
}

func afterCollection(before int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// Steps of five, because each change stops the world.
	percent := int(min(max(100*headroomBytes/(live[0].Value.Uint64()+1)/5*5, leastPercent), mostPercent))
	if percent != before {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), afterCollection, percent) // the next collection frees it
}
