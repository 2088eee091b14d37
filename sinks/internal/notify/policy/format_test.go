package policy

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/alert"
)

// These have every field, so that one which is renamed or dropped without a migration fails the test. Only add to them.
const (
	savedEvent = `{"specversion":"1.0","id":"1","source":"/clusters/prod","type":"jobherald.job.failed","time":AT,"datacontenttype":"application/json",
		"data":{"cluster":"prod","summary":"failed"}}`
	savedState = `{
		"troubles":[{"event":EVENT,"hints":{"afterFailures":2},"since":AT,"runs":["uid"],"leftAt":AT,"isTold":true,"dueAt":AT,"isMinor":true,"wasSilenced":true}],
		"told":{"key":"prod/ns/a","openID":"1","since":AT,"severity":"error","was":"failed","audience":"#a","at":AT,"needsRecovery":true,"isFlapping":true},
		"ending":{"event":EVENT,"hints":{"afterFailures":2},"at":AT},
		"lastTold":{"jobherald.job.failed":AT},
		"history":{"since":AT,"runs":4,"failures":2,"streaks":2,"successes":1,"recoveredAt":AT,"resolvedAt":AT,"isFlapping":true,"hasFlapped":true},
		"expiresAt":AT}`
	savedNotification = `{"action":"open","id":"1","at":AT,"key":"prod/ns/a","openID":"1","since":AT,"severity":"error","was":"failed",
		"flapping":{"failures":2,"runs":3},"wasSilenced":true,"minor":true,"audience":"#a"}`
)

func TestEverySavedValueSurvivesALoad(t *testing.T) {
	wantKept[State](t, savedState)
	wantKept[alert.Notification](t, savedNotification)
}

func wantKept[T State | alert.Notification](t *testing.T, saved string) {
	t.Helper()
	saved = strings.NewReplacer("AT", `"2030-01-31T02:00:00Z"`, "\n", "", "\t", "").Replace(strings.ReplaceAll(saved, "EVENT", savedEvent))
	var loaded T
	if err := json.Unmarshal([]byte(saved), &loaded); err != nil {
		t.Fatal(err)
	}
	kept, err := json.Marshal(loaded)
	if err != nil || string(kept) != saved {
		t.Errorf("saved as %s\nbecame   %s (%v)", saved, kept, err)
	}
}
