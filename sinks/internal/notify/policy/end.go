package alert

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// endTroubles removes those that the event ends, and reports whether it bears on any.
func (s *step) endTroubles() (bears bool) {
	e := s.in.Event
	var remaining []Trouble
	for _, t := range s.Troubles {
		isOfThisRun := slices.Contains(t.Runs, runOf(e))
		if isOfThisRun || isOfSameCronJob(t.Event, e) { // the annotation may have been changed or removed
			t.Hints.MuteUntil = s.in.Hints.MuteUntil
		}
		isSuspension := isOfThisRun && e.Type == event.JobSuspended
		t.advance(e, s.happenedAt())
		isOver := len(t.Runs) == 0 && t.LeftAt.IsZero()
		bears = bears || isOver || isSuspension || isOfThisRun && (e.Type.IsVerdict() || e.Type == event.JobUnstuck)
		switch {
		case !isOver:
			remaining = append(remaining, t)
		case !s.staysQuietAfter(t):
			delete(s.LastTold, t.Event.Type)
		}
	}
	s.Troubles = remaining
	return bears
}

// happenedAt is the event's time, unless a clock that runs ahead has put that in the future.
func (s *step) happenedAt() time.Time {
	if s.in.Event.Time.IsZero() {
		return s.now
	}
	return clock.Earlier(s.in.Event.Time, s.now.Truncate(time.Second))
}

// staysQuietAfter reports whether repeatAfter still holds once the trouble is over.
// A run that is slow or retries and then succeeds needs nobody, so the next such run is no news either.
func (s *step) staysQuietAfter(t Trouble) bool {
	isHarmless := t.Event.Type == event.JobOverdue || t.Event.Type == event.JobRetrying
	return s.isToldAsFlapping() || isHarmless && kindOf(t.Event) != event.SeriesJob
}

func (t *Trouble) advance(e *event.Event, at time.Time) {
	if (isOfCronJobItself(t.Event) || e.Type == event.CronJobDeleted) && !isOfSameCronJob(t.Event, e) {
		return // a CronJob's schedule, promise and deletion are its own, whatever other work has joined its series
	}
	if e.Type == event.CronJobDeleted {
		isPromised := e.Data.CronJob.SuccessWithinSeconds > 0
		if isPromised && t.Event.Type == event.CronJobStale { // it stays stale, which the watcher does not report twice
			t.Event = new(*t.Event)
			t.Event.Data.CronJob = e.Data.CronJob
			return
		}
		t.Runs, t.LeftAt = nil, time.Time{}
		return
	}
	if e.Type.IsVerdict() || e.Type == event.JobUnstuck && t.Event.Type == event.JobStuck {
		before := len(t.Runs)
		t.Runs = slices.DeleteFunc(t.Runs, func(run string) bool { return run == runOf(e) })
		if len(t.Runs) < before && !e.IsSuccess() && e.Type != event.JobUnstuck {
			t.LeftAt = at
		}
	}
	if t.isMadeGoodBy(e) {
		t.LeftAt = time.Time{}
	}
}

// isMadeGoodBy reports whether e ends what earlier runs have left behind.
func (t *Trouble) isMadeGoodBy(e *event.Event) bool {
	switch {
	case e.Type == event.CronJobRecovered:
		return !isSuspect(t.Event)
	case !e.IsSuccess() || e.Data.Job == nil || FailuresInARow(e.Data) > 0, isSuspect(e) && isSuspect(t.Event):
		return false
	case t.Event.Type == event.CronJobMissed && t.Event.Data.Reason == "Forbid": // this may be the very run that was in the way
		return false
	case kindOf(e) == event.SeriesCronJob, kindOf(e) == event.SeriesJob:
		return true
	}
	// In other series runs work side by side, and the success of one says nothing of its sibling.
	return !e.Data.Job.CreatedAt.Before(t.LeftAt)
}
