package pods

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// An attempt that has run for this long is no longer part of a loop of short ones. The kubelet resets its own backoff after the same time.
const recoveryTime = 10 * time.Minute

// CurrentStreak is zero until an attempt has ended.
func (s *Summary) CurrentStreak() state.Streak {
	if s.Streak == nil {
		return state.Streak{}
	}
	return *s.Streak
}

// countSuccess ends the streak of failures.
func (s *Summary) countSuccess(at time.Time) {
	s.FinishedAt, s.MovedAt = clock.Later(s.FinishedAt, at), clock.Later(s.MovedAt, at)
	if at.After(s.CurrentStreak().SucceededAt) {
		s.Streak = &state.Streak{SucceededAt: at}
	}
}

// countFailure takes a failure that has not been seen before.
func (s *Summary) countFailure(failure *state.Failure, how change) {
	streak := s.CurrentStreak()
	if diagnose.IsInterruption(failure) || failure.At.Before(streak.SucceededAt) {
		return
	}
	streak.Failures++
	if how.skipsAttempts {
		streak.Failures = max(streak.Failures, failure.Attempt)
	} else if failure.RanFor > max(LongerThanFailures(streak), recoveryTime) {
		streak.Failures = 1
	}
	streak.Since, streak.LongestRun = cmp.Or(streak.Since, failure.At), max(streak.LongestRun, failure.RanFor)
	s.Streak = &streak
}

// LongerThanFailures is how long an attempt must run to have got clearly further than those that failed.
func LongerThanFailures(streak state.Streak) time.Duration {
	const statusLag = 10 * time.Second // a container that has exited may be shown as running for a while
	return 2*streak.LongestRun + statusLag
}
