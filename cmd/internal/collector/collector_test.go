package collector

import (
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func percentInForce() int {
	percent := debug.SetGCPercent(-1)
	debug.SetGCPercent(percent)
	return percent
}

func TestTheCollectorFollowsTheHeapUnlessGOGCIsSet(t *testing.T) {
	for gogc, want := range map[string][2]int{"": {maxPercent, minPercent}, "77": {77, 77}} {
		t.Setenv("GOGC", gogc)
		debug.SetGCPercent(77)
		runtime.GC()
		synctest.Test(t, func(t *testing.T) {
			go Tune(t.Context())
			synctest.Wait()
			small, large := percentInForce(), make([]byte, 100<<20)
			runtime.GC()
			time.Sleep(time.Second)
			synctest.Wait()
			if got := [2]int{small, percentInForce()}; got != want {
				t.Errorf("with GOGC=%q, a small and a large heap have %v, want %v", gogc, got, want)
			}
			runtime.KeepAlive(large)
		})
	}
}
