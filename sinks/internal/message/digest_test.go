package message

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestADigestTellsRemindersAndFlappingFromNewFailures(t *testing.T) {
	open, remind := alert.Notification{Action: alert.Open}, alert.Notification{Action: alert.Remind}
	flaps := alert.Notification{Action: alert.Open, Flapping: &event.Flapping{Failures: 2, Runs: 3}}
	for want, notifications := range map[string][]alert.Notification{
		"❌ 2 Jobs failed in cluster prod | ❌ Job failed (2) ops/a ops/a":                                {open, open},
		"🔔 2 still open in cluster prod | ❌ Job failed, still open (2) ops/a ops/a":                     {remind, remind},
		"🔔 2 events in cluster prod | ❌ Job failed (1) ops/a | ❌ Job failed, still open (1) ops/a":      {open, remind},
		"🔀 1 CronJob flapping in cluster prod | 🔀 CronJob flapping (1) ops/backup (2 of 3 runs failed)": {flaps},
	} {
		var messages []Message
		for _, n := range notifications {
			messages = append(messages, New(about(event.JobFailed, "a", nil), n, nil))
		}
		digest := NewDigest(messages)
		words := []string{digest.Title}
		for _, group := range digest.Groups {
			words = append(words, "|", group.Heading)
			for _, entry := range group.Entries {
				words = append(words, fmt.Sprint(entry.Name))
			}
		}
		if got := strings.Join(words, " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
