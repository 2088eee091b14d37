package slack

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestRefusedChannelsAreProbedNoFasterThanTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rl := &rateLimits{byKey: map[channelKey]*channelLimits{}}
		var refused []*channelLimits
		for i := range 100 {
			refused = append(refused, rl.of("token", fmt.Sprint("#gone", i)))
			rl.refuse(refused[i], "channel_not_found")
		}
		time.Sleep(refusalLasts)
		probes := 0
		for _, p := range refused {
			if rl.refusal(p) == "" {
				probes++
			}
		}
		if tokens := refused[0].probes.Burst(); probes != tokens {
			t.Errorf("%d probes for %d tokens", probes, tokens)
		}
	})
}
