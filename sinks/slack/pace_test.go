package slack

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestRefusedChannelsThatAskTogetherGetNoMoreTrialsThanThereAreTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ps := &pacers{byKey: map[pacerKey]*pacer{}}
		var refused []*pacer
		for i := range 100 {
			refused = append(refused, ps.of("token", fmt.Sprint("#gone", i)))
			ps.refuse(refused[i], "channel_not_found")
		}
		time.Sleep(refusalLasts)
		trials := 0
		for _, p := range refused {
			if ps.refusal(p) == "" {
				trials++
			}
		}
		if turns := refused[0].trials.Burst(); trials != turns {
			t.Errorf("%d trials for %d turns", trials, turns)
		}
	})
}
