package status

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// A failure this soon after a recovery is flapping, which ends after as long without one.
	flapWindow = 30 * time.Minute
	// So many failures in a row are no longer flapping. The first time, so many successes end it after the shorter wait.
	steadyRuns      = 5
	shortSteadyWait = 5 * time.Minute
	// So many streaks of failures are flapping however slowly they come, unless so many successes in a row came between.
	flapStreaks       = 4
	forgivenSuccesses = 3
)

type tally = state.Tally

// isFailing is still true after a success that has cured nothing, such as a sibling's.
func (s *step) isFailing() bool {
	return slices.ContainsFunc(s.Conditions, func(c event.Condition) bool { return c.Event.Type.CanFlap() && !c.IsCured })
}

// countFailure adds a failure or a missed run to the tally, before it is raised.
func (s *step) countFailure(e *event.Event, now time.Time) {
	if !e.Type.CanFlap() {
		return
	}
	t, beginsStreak := &s.Tally, !s.isFailing()
	isRelapse := beginsStreak && !t.RecoveredAt.IsZero() && e.Time.Sub(t.RecoveredAt) < flapWindow
	isForgiven := t.Successes >= forgivenSuccesses || t.Streaks == 0
	switch {
	case t.Runs == 0, beginsStreak && isForgiven && !t.IsFlapping && !isRelapse:
		*t = tally{Since: e.Time}
	case isForgiven:
		t.Streaks = 0
	}
	if beginsStreak {
		t.Streaks++
		t.IsFlapping = t.IsFlapping || isRelapse || t.Streaks >= flapStreaks
	}
	if e.Data.Series.ConsecutiveFailures >= steadyRuns {
		t.IsFlapping = false
	}
	t.Runs, t.Failures, t.Successes, t.SucceededAt, s.Steady = t.Runs+1, t.Failures+1, 0, time.Time{}, nil
	s.ForgetAt = clock.Later(s.ForgetAt, now.Add(keepAfter(e)).UTC().Truncate(time.Second))
}

// countRecovery follows the settling of the conditions. wasFailing says how they stood before.
func (s *step) countRecovery(wasFailing bool, now time.Time) {
	t := &s.Tally
	if s.good == nil || t.Runs == 0 || s.isFailing() {
		return
	}
	if s.success != nil {
		t.Runs, t.Successes, t.SucceededAt = t.Runs+1, t.Successes+1, clock.EarlierSet(t.SucceededAt, s.success.Time)
	}
	switch {
	case t.IsFlapping && (wasFailing || s.success != nil):
		s.Steady = &state.Steady{Event: new(s.good.Event), Hints: s.good.Hints, At: now.Add(untilSteady(*t, s.good.Time)).UTC()}
	case wasFailing:
		t.RecoveredAt = s.good.Time
	}
}

// untilSteady returns how much longer, from the time at, no run may fail. It goes by the events' own times, so that an outage changes nothing.
func untilSteady(t tally, at time.Time) time.Duration {
	wait := flapWindow
	if t.Successes >= steadyRuns && !t.HasFlapped {
		wait = shortSteadyWait
	}
	if t.Successes == 0 {
		return wait
	}
	return wait - min(max(at.Sub(t.SucceededAt), 0), wait)
}

// endFlappingIfDue ends the conditions that have only waited for that.
func (s *step) endFlappingIfDue(now time.Time) {
	if s.Steady == nil || now.Before(s.Steady.At) {
		return
	}
	s.Flapping = s.flapping()
	s.End = &event.Notice{Event: *s.Steady.Event, Hints: s.Steady.Hints}
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c event.Condition) bool { return c.IsCured })
	s.Steady, s.Tally.IsFlapping, s.Tally.HasFlapped, s.Tally.Streaks, s.Tally.RecoveredAt = nil, false, true, 0, now.UTC().Truncate(time.Second)
}

func (s *step) flapping() *event.Flapping {
	if !s.Tally.IsFlapping {
		return nil
	}
	return &event.Flapping{Failures: s.Tally.Failures, Runs: s.Tally.Runs, Persists: s.Tally.Streaks >= flapStreaks}
}

// forgetAt is when a series without conditions can no longer be found to flap, or to keep losing its runs.
func forgetAt(record *state.Alert) time.Time {
	t := record.Tally
	switch {
	case record.Aborts > 0, t.Streaks > 0 && t.Successes < forgivenSuccesses:
		return record.ForgetAt
	case t.RecoveredAt.IsZero():
		return time.Time{}
	}
	return t.RecoveredAt.Add(flapWindow)
}
