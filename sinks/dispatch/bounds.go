package dispatch

import (
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// An annotation can hold 256 KiB. No sink honours a hint that is even half this long.
const maxHintBytes = 4200

// The times that JSON can hold.
var (
	firstTime = time.Time{}
	lastTime  = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
)

// boundHints bounds what a Job's author wrote, so that it can neither fill the state nor keep it from being saved.
func boundHints(h event.Hints) event.Hints {
	if h == (event.Hints{}) {
		return h
	}
	cut := func(text string) string { return strings.Clone(text[:min(len(text), maxHintBytes)]) }
	muteUntil := clock.Later(h.MuteUntil, firstTime).UTC()
	if muteUntil.After(lastTime) {
		muteUntil = lastTime
	}
	return event.Hints{
		Callback: cut(h.Callback), SlackChannel: cut(h.SlackChannel), SlackMention: cut(h.SlackMention), Email: cut(h.Email),
		MuteUntil: muteUntil, AfterFailures: h.AfterFailures,
	}
}
