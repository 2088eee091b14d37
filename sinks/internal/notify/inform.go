package notify

import (
	"cmp"
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// inform passes on an event that no other stage has told, or says why it does not.
func (s *comparison) inform() {
	e, hints := &s.notice.Event, s.notice.Hints
	if slices.ContainsFunc(s.outputs, func(n output) bool { return n.event.ID == e.ID }) {
		s.heldBack = ""
		return
	}
	isWanted := s.wants(e, hints)
	bearsOnAlert := s.isOpen() && s.alert != nil && (isWanted && e.IsTrouble() || len(s.ended) > 0 || s.isAboutToldRun(e))
	switch {
	case !isWanted && !bearsOnAlert:
	case e.IsTrouble() && s.alert == nil: // it is told with all else that was wrong at the first start
	case s.notice.Silenced != nil:
		s.heldBack = whySilenced(s.notice.Silenced)
	case isWanted && s.isPassedOn(e, hints):
		s.notify(alert.Inform, e, hints, "")
		s.heldBack = ""
	case s.Flapping:
		s.heldBack = "this sink was told that the series flaps, and hears of no single run until it is steady"
	case bearsOnAlert && !s.Acknowledged && s.route.Rules(e, hints).Comments:
		s.notify(alert.Comment, e, hints, "")
		s.heldBack = ""
	case isTroubleType(e.Type):
		s.heldBack = cmp.Or(s.heldBack, "it is no trouble that a person needs to hear of")
	case s.isOpen():
		s.heldBack = cmp.Or(s.heldBack, "it does not end the alert")
	default:
		s.heldBack = cmp.Or(s.heldBack, "it is good news, and this sink had no open alert for it to end")
	}
}

// isAboutToldRun reports whether the event says how a run has fared of whose trouble the sink was told.
func (s *comparison) isAboutToldRun(e *event.Event) bool {
	for c := range s.openConditions {
		if e.RunUID() != "" && c.Event.RunUID() == e.RunUID() {
			return true
		}
	}
	return false
}

// isPassedOn is about an event that the sink wants.
func (s *comparison) isPassedOn(e *event.Event, hints event.Hints) bool {
	rules := s.route.Rules(e, hints)
	if e.Type == event.CronJobRecovered { // a sink that lists recoveries and no failures would otherwise never be told
		return !rules.ListsAny(event.JobFailed, event.JobLost, event.CronJobMissed, event.CronJobStale)
	}
	return !isTroubleType(e.Type) && rules.ListsAny(e.Type)
}

// isTroubleType reports whether events of the type are trouble, unless the watcher calls one harmless.
func isTroubleType(eventType event.Type) bool {
	return (&event.Event{Type: eventType}).IsTrouble()
}
