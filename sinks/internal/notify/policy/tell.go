package policy

import (
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// tellDue tells of the troubles that are due and not silenced. One notification, about the worst, stands for all of them.
func (s *step) tellDue() {
	isDue := func(t *Trouble) bool { return !t.DueAt.IsZero() && !s.now.Before(s.afterSilence(t, t.DueAt, s.now)) }
	worst := s.worst(isDue)
	if worst != nil {
		s.tell(worst)
	}
	for i := range s.Troubles {
		switch t := &s.Troubles[i]; {
		case isDue(t):
			s.markTold(t)
		case !t.DueAt.IsZero() && !s.now.Before(t.DueAt):
			t.WasSilenced = true
		}
	}
}

func (s *step) tell(t *Trouble) {
	action, audience := alert.Update, s.RulesFor(t.Event, t.Hints).Audience
	if s.Told == nil {
		action = alert.Open
		s.Told = &Told{Key: s.keyFor(t.Event), OpenID: s.idFor(t.Event, alert.Open), Since: t.Since, Was: t.Event.Data.Summary}
	}
	if s.Told.Audience != audience { // those now responsible have heard nothing
		s.LastTold = nil
	}
	if s.Told.Severity != event.SeverityError {
		s.Told.Severity = t.Event.Data.Severity
	}
	if s.Tally.IsFlapping && canFlap(t.Event.Type) {
		s.Told.IsFlapping, s.Told.Since = true, s.Tally.Since
	}
	s.Told.Audience, s.Ending = audience, nil
	n := s.notify(action, t.Event, t.Hints)
	n.Minor, n.WasSilenced = t.IsMinor && action == alert.Update, t.WasSilenced && t.Event != s.in.Event
}

func (s *step) markTold(t *Trouble) {
	if !t.IsMinor {
		s.noteTold(t)
	}
	s.Told.NeedsRecovery = s.Told.NeedsRecovery || needsRecovery(t.Event.Type)
	*t = Trouble{Event: withoutLog(t.Event), Hints: t.Hints, Since: t.Since, Runs: t.Runs, LeftAt: t.LeftAt, IsTold: true}
}

// noteTold starts the waits for a repeat and for a reminder.
func (s *step) noteTold(t *Trouble) {
	if s.LastTold == nil {
		s.LastTold = map[event.Type]time.Time{}
	}
	s.LastTold[t.Event.Type], s.Told.At = s.timeFor(t.Event), s.now
}

// notify adds a notification, and returns it for the caller to complete.
func (s *step) notify(action alert.Action, e *event.Event, hints event.Hints) *Output {
	n := s.describe(action, e)
	n.ID, n.At = s.idFor(e, action), s.timeFor(e)
	s.outputs = append(s.outputs, Output{Notification: n, Event: e, Hints: hints})
	return &s.outputs[len(s.outputs)-1]
}

// describe gives what a notification says of the alert as a whole.
func (s State) describe(action alert.Action, e *event.Event) alert.Notification {
	told := s.Told
	if told == nil || action == alert.Inform {
		return alert.Notification{Action: action, Key: s.keyFor(e)}
	}
	n := alert.Notification{Action: action, Key: told.Key, OpenID: told.OpenID, Since: told.Since, Severity: told.Severity, Audience: told.Audience}
	if action.Ends() {
		n.Was = told.Was
	}
	isAboutFlapping := action == alert.Resolve || action.Raises() && (canFlap(e.Type) || s.Ending != nil)
	if told.IsFlapping && isAboutFlapping {
		n.Flapping = &event.Flapping{Failures: s.Tally.Failures, Runs: s.Tally.Runs}
	}
	return n
}

func (s State) keyFor(e *event.Event) string {
	if s.Told != nil {
		return s.Told.Key
	}
	return e.Data.Cluster + "/" + s.Name
}

// idFor gives a notification its event's own ID only if it is told at once, which happens to an event only once.
func (s *step) idFor(e *event.Event, action alert.Action) string {
	if e == s.in.Event {
		return e.ID
	}
	return e.ID + "_" + string(action)
}

func (s *step) timeFor(e *event.Event) time.Time {
	if e == s.in.Event {
		return e.Time
	}
	return s.now.UTC().Truncate(time.Second)
}
