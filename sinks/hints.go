package sinks

import (
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/ability"
)

// An annotation can hold 256 KiB. No sink honours a hint that is even half this long.
const maxHintBytes = 4200

// The times that JSON can hold.
var (
	firstTime = time.Time{}
	lastTime  = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
)

// savedHints is part of the saved state's format.
type savedHints struct {
	Callback     string    `json:"callback,omitempty"`
	SlackChannel string    `json:"slackChannel,omitempty"`
	SlackMention string    `json:"slackMention,omitempty"`
	MuteUntil    time.Time `json:"muteUntil,omitzero"`
}

// saveHints bounds what a Job's author wrote, so that it can neither fill the state nor keep it from being saved.
func saveHints(h Hints) *savedHints {
	if h == (Hints{}) {
		return nil
	}
	cut := func(text string) string { return strings.Clone(text[:min(len(text), maxHintBytes)]) }
	muteUntil := later(h.MuteUntil, firstTime).UTC()
	if muteUntil.After(lastTime) {
		muteUntil = lastTime
	}
	return &savedHints{cut(h.Callback), cut(h.SlackChannel), cut(h.SlackMention), muteUntil}
}

func (h *savedHints) hints() ability.Hints {
	if h == nil {
		return ability.Hints{}
	}
	return ability.Hints(*h)
}
