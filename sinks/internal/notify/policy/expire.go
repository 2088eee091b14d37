package policy

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// How long trouble is remembered when nothing follows it.
const (
	day = 24 * time.Hour
	// Long enough for someone to run it again after a weekend.
	keepOneOff = 3 * day
	// As long as the watcher waits for another CronJob to take the name of one that was deleted under a promise.
	keepDeleted = 7 * day
	// For series that something else schedules, perhaps monthly.
	keepRecurring = 40 * day
	// For a CronJob, which may be yearly, and for an unfinished Job. Their end is reported, unless they leave what is watched.
	keepWatched = 400 * day
)

func keepAfter(e *event.Event) time.Duration {
	switch kindOf(e) {
	case event.SeriesCronJob:
		if e.Data.CronJob != nil && e.Data.CronJob.Deleted {
			return keepDeleted
		}
		return keepWatched
	case event.SeriesNamed, event.SeriesScaledJob:
		return keepRecurring
	default:
		return keepOneOff
	}
}

// setExpiry follows an event that has changed the state.
func (s *step) setExpiry(e *event.Event) {
	var keep time.Duration
	switch {
	case s.worst(func(t *Trouble) bool { return len(t.Runs) > 0 }) != nil:
		keep = keepWatched
	case !s.isIdle():
		keep = keepAfter(e)
		for _, t := range s.Troubles {
			if !isOfSameCronJob(t.Event, e) { // other work in its series does not shorten the wait
				keep = max(keep, keepAfter(t.Event))
			}
		}
	case e.Type != event.CronJobDeleted:
		keep = s.keepIdle(e)
	}
	s.ExpiresAt = s.now.Add(keep)
}

// keepUntold keeps trouble that waits, as for the end of a silence, until it is told, and from then as long as a lone Job's.
// It adds a little at a time, so that a silence of years does not put its series last in line at the Store's limit.
func (s *step) keepUntold() {
	if s.worst(func(t *Trouble) bool { return !t.DueAt.IsZero() && s.now.Sub(t.DueAt) < keepWatched }) != nil {
		s.ExpiresAt = clock.Later(s.ExpiresAt, s.now.Add(keepOneOff))
	}
}

// keepIdle returns how long a series without trouble can still be found to flap or to repeat itself.
func (s *step) keepIdle(e *event.Event) (keep time.Duration) {
	at, tally := s.timeFor(e), s.Tally
	if !tally.ResolvedAt.IsZero() {
		keep = left(flapWindow, tally.ResolvedAt, at)
	}
	if tally.Streaks > 0 && tally.Successes < forgivenSuccesses {
		keep = keepAfter(e)
	}
	for _, lastTold := range s.LastTold {
		keep = max(keep, left(s.RulesFor(e, s.in.Hints).RepeatAfter, lastTold, at))
	}
	return keep
}

// expire forgets the series, and ends its alert.
func (s *step) expire() {
	t := s.worst(isTold)
	switch {
	case s.Ending != nil:
		s.resolve(s.Ending.Event, s.Ending.Hints)
	case t != nil:
		s.notify(alert.Expire, t.Event, t.Hints).Minor = true
	}
	s.State = State{Name: s.Name}
}
