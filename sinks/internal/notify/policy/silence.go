package policy

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// silencedUntil returns the zero time if no silence covers e at now. The annotation jobherald/mute-until is one of them.
func (p Policy) silencedUntil(e *event.Event, hints event.Hints, now time.Time) time.Time {
	until := hints.MuteUntil
	if p.SilencedUntil != nil {
		until = clock.Later(until, p.SilencedUntil(e, now))
	}
	if !until.After(now) {
		return time.Time{}
	}
	return until
}

// afterSilence puts off something that is due until the silence that covers its trouble has ended.
func (p Policy) afterSilence(t *Trouble, due, now time.Time) time.Time {
	return clock.Later(due, p.silencedUntil(t.Event, t.Hints, now))
}

// isSilenced is about the step's own event, and notes why that is held back.
func (s *step) isSilenced() bool {
	until := s.silencedUntil(s.in.Event, s.in.Hints, s.now)
	if until.IsZero() {
		return false
	}
	cause := "a silence"
	if until.Equal(s.in.Hints.MuteUntil) {
		cause = "jobherald/mute-until"
	}
	s.heldBack = cause + " quiets it until " + until.UTC().Format(time.RFC3339)
	return true
}
