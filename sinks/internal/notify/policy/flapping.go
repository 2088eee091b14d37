package alert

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

// countRun adds a success, a failure or a missed run to the history.
func (s *step) countRun(isNews bool) {
	e, h := s.in.Event, &s.History
	switch {
	case isNews && canFlap(e.Type):
		s.countFailure()
	case e.IsSuccess() && h.Runs > 0 && !s.isFailing():
		if h.Successes == 0 {
			h.RecoveredAt = e.Time
		}
		h.Runs++
		h.Successes++
	}
}

// isFailing is still true after a success that has cured nothing, such as a sibling's.
func (s *step) isFailing() bool {
	return s.worst(func(t *Trouble) bool { return canFlap(t.Event.Type) }) != nil
}

func (s *step) countFailure() {
	e, h := s.in.Event, &s.History
	beginsStreak := !s.isFailing()
	wasResolved := !h.ResolvedAt.IsZero()
	isRelapse := wasResolved && left(flapWindow, h.ResolvedAt, e.Time) > 0
	isForgiven := h.Successes >= forgivenSuccesses
	switch {
	case h.Runs == 0, beginsStreak && !s.isToldAsFlapping() && !isRelapse && (wasResolved || isForgiven):
		*h = History{Since: e.Time}
	case isForgiven:
		h.Streaks = 0
	}
	if beginsStreak {
		h.Streaks++
	}
	h.Runs++
	h.Failures++
	h.Successes, h.RecoveredAt = 0, time.Time{}
	if s.isShortOfAfterFailures() {
		h.IsFlapping = h.IsFlapping || h.Streaks >= flapStreaks
	} else {
		h.IsFlapping = h.IsFlapping || isRelapse
	}
}

// untilSteady returns how much longer, from the time at, no run may fail.
func (h History) untilSteady(at time.Time) time.Duration {
	switch {
	case h.Successes == 0:
		return flapWindow
	case h.Successes >= steadySuccesses && !h.HasFlapped:
		return left(shortSteadyWait, h.RecoveredAt, at)
	}
	return left(flapWindow, h.RecoveredAt, at)
}

// resolved notes that the sink was told of a recovery.
func (h *History) resolved(at time.Time) {
	h.HasFlapped = h.HasFlapped || h.IsFlapping
	h.ResolvedAt, h.IsFlapping, h.Streaks = at, false, 0
}
