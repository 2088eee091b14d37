package policy

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// A failure this soon after a recovery was told is flapping, which ends after as long without one.
	flapWindow = 30 * time.Minute
	// The first time, so many successes in a row end it after the shorter wait.
	steadySuccesses = 5
	shortSteadyWait = 5 * time.Minute

	// So many streaks that are each short of afterFailures are flapping too, unless so many successes in a row came between.
	flapStreaks       = 4
	forgivenSuccesses = 3
)

func canFlap(t event.Type) bool { return t == event.JobFailed || t == event.CronJobMissed }

// countRun adds a success, a failure or a missed run to the tally.
func (s *step) countRun(isNews bool) {
	e, tally := s.in.Event, &s.Tally
	isRecovering := tally.Runs > 0 && !s.isFailing()
	switch {
	case isNews && canFlap(e.Type):
		s.countFailure()
	case e.IsSuccess() && isRecovering:
		if tally.Successes == 0 {
			tally.RecoveredAt = e.Time
		}
		tally.Runs++
		tally.Successes++
	}
}

// isFailing is still true after a success that has cured nothing, such as a sibling's.
func (s *step) isFailing() bool {
	return s.worst(func(t *Trouble) bool { return canFlap(t.Event.Type) }) != nil
}

func (s *step) countFailure() {
	e, tally := s.in.Event, &s.Tally
	beginsStreak := !s.isFailing()
	wasResolved := !tally.ResolvedAt.IsZero()
	isRelapse := wasResolved && left(flapWindow, tally.ResolvedAt, e.Time) > 0
	isForgiven := tally.Successes >= forgivenSuccesses
	wasSteady := !s.isToldAsFlapping() && !isRelapse && (wasResolved || isForgiven)
	switch {
	case tally.Runs == 0, beginsStreak && wasSteady:
		*tally = Tally{Since: e.Time}
	case isForgiven:
		tally.Streaks = 0
	}
	if beginsStreak {
		tally.Streaks++
	}
	tally.Runs++
	tally.Failures++
	tally.Successes, tally.RecoveredAt = 0, time.Time{}
	if s.isShortOfAfterFailures() {
		tally.IsFlapping = tally.IsFlapping || tally.Streaks >= flapStreaks
	} else {
		tally.IsFlapping = tally.IsFlapping || isRelapse
	}
}

// untilSteady returns how much longer, from the time at, no run may fail.
func (tally Tally) untilSteady(at time.Time) time.Duration {
	switch {
	case tally.Successes == 0:
		return flapWindow
	case tally.Successes >= steadySuccesses && !tally.HasFlapped:
		return left(shortSteadyWait, tally.RecoveredAt, at)
	}
	return left(flapWindow, tally.RecoveredAt, at)
}

// resolved notes that the sink was told of a recovery.
func (tally *Tally) resolved(at time.Time) {
	tally.HasFlapped = tally.HasFlapped || tally.IsFlapping
	tally.ResolvedAt, tally.IsFlapping, tally.Streaks = at, false, 0
}
