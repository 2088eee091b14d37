package collector

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
)

// percentAfterCollections gives the cleanups many turns to set the wanted one.
func percentAfterCollections(want uint64) uint64 {
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for range 1000 {
		runtime.GC()
		if metrics.Read(percent); percent[0].Value.Uint64() == want {
			break
		}
	}
	return percent[0].Value.Uint64()
}

func TestOnlyALargeHeapIsCollectedEarlyAndGOGCHasTheLastWord(t *testing.T) {
	t.Setenv("GOGC", "77")
	debug.SetGCPercent(77)
	Pace()
	if got := percentAfterCollections(77); got != 77 {
		t.Errorf("with GOGC=77, the collector runs at %d%%", got)
	}
	t.Setenv("GOGC", "")
	Pace()
	for _, c := range []struct{ liveBytes, want uint64 }{{0, mostPercent}, {10 * headroomBytes, leastPercent}, {0, mostPercent}} {
		live := make([]byte, c.liveBytes)
		if got := percentAfterCollections(c.want); got != c.want {
			t.Errorf("with %d bytes live, the collector runs at %d%%, want %d%%", c.liveBytes, got, c.want)
		}
		runtime.KeepAlive(live)
	}
}
