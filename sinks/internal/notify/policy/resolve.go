package policy

import (
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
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
	isFirstSuccessOfCronJob := e.Type == event.JobSucceeded && e.Data.CronJob != nil && s.Tally.Successes <= 1
	var wait time.Duration
	switch {
	case e.Type == event.CronJobDeleted:
	case e.Type == event.CronJobRecovered && !s.Told.IsFlapping:
	case s.Ending != nil && !e.IsSuccess():
		return
	case s.Told.IsFlapping:
		wait = s.Tally.untilSteady(e.Time)
	case s.Told.NeedsRecovery && isFirstSuccessOfCronJob:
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
	isWanted := e == s.in.Event && s.in.Wanted
	isListedRecovery := s.Told.NeedsRecovery && s.RulesFor(e, hints).ListsAny(event.CronJobRecovered)
	s.notify(alert.Resolve, e, hints).Minor = !isWanted && !isListedRecovery
	if s.Told.IsFlapping {
		s.LastTold = nil
	}
	if s.Told.NeedsRecovery {
		s.Tally.resolved(s.timeFor(e))
	}
	s.Told, s.Ending = nil, nil
}
