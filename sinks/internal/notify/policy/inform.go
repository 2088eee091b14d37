package policy

import (
	"cmp"
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// inform passes on an event that no other stage has told, or says why it does not.
func (s *step) inform(bearsOnTrouble bool) {
	e := s.in.Event
	if slices.ContainsFunc(s.outputs, func(n Output) bool { return n.Event == e }) {
		return
	}
	bearsOnAlert := bearsOnTrouble && s.Told != nil
	staysOpen := bearsOnAlert && s.Ending == nil
	switch {
	case !s.in.Wanted && !bearsOnAlert, s.isSilenced():
	case s.in.Wanted && s.isPassedOn(e):
		s.notify(alert.Inform, e, s.in.Hints)
		s.heldBack = ""
	case s.isToldAsFlapping():
		s.heldBack = "the series is flapping, which has been told"
	case staysOpen && s.rules.Comments:
		s.notify(alert.Comment, e, s.in.Hints)
		s.heldBack = ""
	case s.Told != nil && !isTroubleType(e.Type):
		s.heldBack = cmp.Or(s.heldBack, "it does not end the alert")
	case isTroubleType(e.Type):
		s.heldBack = cmp.Or(s.heldBack, "it is no trouble that a person needs to hear of")
	default:
		s.heldBack = cmp.Or(s.heldBack, "it only ends an alert, and none was told")
	}
}

// isPassedOn is about an event that the sink wants.
func (s *step) isPassedOn(e *event.Event) bool {
	if e.Type == event.CronJobRecovered { // a sink that lists recoveries and no failures would otherwise never be told
		return !s.rules.ListsAny(event.JobFailed, event.JobLost, event.CronJobMissed, event.CronJobStale)
	}
	return !isTroubleType(e.Type) && s.rules.ListsAny(e.Type)
}
