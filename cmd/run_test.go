package cmd

import (
	"runtime/debug"
	"testing"
)

func TestTheDaemonCollectsEarlierUnlessGOGCIsSet(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	for gogc, wantsEarlier := range map[string]bool{"": true, "100": false} {
		t.Setenv("GOGC", gogc)
		setGCPercent()
		if percent := debug.SetGCPercent(100); (percent < 100) != wantsEarlier {
			t.Errorf("with GOGC=%q, the collector runs at %d%%", gogc, percent)
		}
	}
}
