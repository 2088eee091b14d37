package policy

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/alert"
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
		stopsOrFreesRun := e.Type.IsVerdict() || e.Type == event.JobSuspended || e.Type == event.JobUnstuck
		t.advance(e, s.happenedAt())
		isOver := len(t.Runs) == 0 && t.LeftAt.IsZero()
		bears = bears || isOver || isOfThisRun && stopsOrFreesRun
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
	// A CronJob's schedule, promise and deletion are its own, whatever other work has joined its series.
	concernsOneCronJob := isOfCronJobItself(t.Event) || e.Type == event.CronJobDeleted
	if concernsOneCronJob && !isOfSameCronJob(t.Event, e) {
		return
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
	movesAgain := e.Type == event.JobUnstuck && t.Event.Type == event.JobStuck
	if e.Type.IsVerdict() || movesAgain {
		before := len(t.Runs)
		t.Runs = slices.DeleteFunc(t.Runs, func(run string) bool { return run == runOf(e) })
		endedBadly := !e.IsSuccess() && !movesAgain
		if len(t.Runs) < before && endedBadly {
			t.LeftAt = at
		}
	}
	if t.isMadeGoodBy(e) {
		t.LeftAt = time.Time{}
	}
}

// isMadeGoodBy reports whether e ends what earlier runs have left behind.
func (t *Trouble) isMadeGoodBy(e *event.Event) bool {
	endsStreak := e.IsSuccess() && e.Data.Job != nil && e.Data.Series.ConsecutiveFailures == 0
	switch {
	case e.Type == event.CronJobRecovered:
		return !alert.IsSuspect(t.Event)
	case !endsStreak, alert.IsSuspect(e) && alert.IsSuspect(t.Event):
		return false
	case t.Event.Type == event.CronJobMissed && t.Event.Data.Reason == "Forbid": // this may be the very run that was in the way
		return false
	case kindOf(e) == event.SeriesCronJob, kindOf(e) == event.SeriesJob:
		return true
	}
	// In other series runs work side by side, and the success of one says nothing of its sibling.
	return !e.Data.Job.CreatedAt.Before(t.LeftAt)
}
