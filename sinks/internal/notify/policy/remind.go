package policy

import (
	"fmt"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
)

// nextReminder returns the trouble to remind of and when, silences aside. It is nil if there is to be no reminder.
func (p Policy) nextReminder(state State) (*Trouble, time.Time) {
	t := state.worst(isTold)
	if t == nil || state.Told.At.IsZero() {
		return nil, time.Time{}
	}
	remindAfter := p.RulesFor(t.Event, t.Hints).RemindAfter
	if remindAfter == 0 {
		return nil, time.Time{}
	}
	return t, state.Told.At.Add(remindAfter)
}

func (s *step) remindIfDue() {
	t, due := s.nextReminder(s.State)
	isDue := t != nil && !s.now.Before(s.afterSilence(t, due, s.now))
	if hasExpired := !s.now.Before(s.ExpiresAt); !isDue || hasExpired {
		return
	}
	s.notify(alert.Remind, t.Event, t.Hints).ID += fmt.Sprint("_", due.Unix())
	s.noteTold(t)
}
