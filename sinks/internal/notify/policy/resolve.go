package alert

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// A CronJob's success is followed at once by cronjob.recovered, which says more. Without that, the success will do after this long.
const recoveryWait = 10 * time.Second

// resolveIfOver ends an alert that has no told trouble left, or sets the time for that. No silence holds it back.
func (s *step) resolveIfOver() {
	e := s.in.Event
	if s.Told == nil || s.worst(isTold) != nil {
		s.Ending = nil
		return
	}
	var wait time.Duration
	switch {
	case e.Type == event.CronJobDeleted:
	case e.Type == event.CronJobRecovered && !s.Told.IsFlapping:
	case s.Ending != nil && !e.IsSuccess():
		return
	case s.Told.IsFlapping:
		wait = s.History.untilSteady(e.Time)
	case s.Told.NeedsRecovery && e.Type == event.JobSucceeded && e.Data.CronJob != nil && s.History.Successes <= 1:
		wait = recoveryWait
	}
	if wait > 0 {
		s.Ending = &Ending{Event: e, Hints: s.in.Hints, At: s.now.Add(wait)}
		return
	}
	s.resolve(e, s.in.Hints)
}

func (s *step) resolveIfDue() {
	if ending := s.Ending; ending != nil && !s.now.Before(ending.At) {
		s.resolve(ending.Event, ending.Hints)
		s.setExpiry(ending.Event)
	}
}

func (s *step) resolve(e *event.Event, hints event.Hints) {
	// A match that chose the failure, by its cause for one, can seldom choose the recovery. So the list of events decides.
	isAskedFor := e == s.in.Event && s.in.Wanted || s.Told.NeedsRecovery && s.RulesFor(e, hints).listsAny(event.CronJobRecovered)
	s.notify(Resolve, e, hints).Minor = !isAskedFor
	if s.Told.IsFlapping {
		s.LastTold = nil
	}
	if s.Told.NeedsRecovery {
		s.History.resolved(s.timeFor(e))
	}
	s.Told, s.Ending = nil, nil
}
