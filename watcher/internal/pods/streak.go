package detect

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// An attempt that has run for this long is no longer part of a loop of short ones. The kubelet resets its own backoff after the same time.
const recoveryTime = 10 * time.Minute

// streak is zero until an attempt has ended.
func (h *podHistory) streak() state.Streak {
	if h.Streak == nil {
		return state.Streak{}
	}
	return *h.Streak
}

// countSuccess ends the streak of failures.
func (h *podHistory) countSuccess(at time.Time) {
	h.FinishedAt, h.MovedAt = clock.Later(h.FinishedAt, at), clock.Later(h.MovedAt, at)
	if at.After(h.streak().SucceededAt) {
		h.Streak = &state.Streak{SucceededAt: at}
	}
}

// countFailure takes a failure that has not been seen before.
func (h *podHistory) countFailure(failure *state.Failure, change podChange) {
	streak := h.streak()
	if h.Streak == nil && !change.listed {
		streak.SucceededAt = h.FinishedAt // a history saved in format 2 does not say whether that Pod succeeded
	}
	if diagnose.IsInterruption(failure) || failure.At.Before(streak.SucceededAt) {
		return
	}
	streak.Failures++
	if change.skipsAttempts {
		streak.Failures = max(streak.Failures, failure.Attempt)
	} else if failure.RanFor > max(longerThanFailures(streak), recoveryTime) {
		streak.Failures = 1
	}
	streak.Since, streak.LongestRun = cmp.Or(streak.Since, failure.At), max(streak.LongestRun, failure.RanFor)
	h.Streak = &streak
}

// longerThanFailures is how long an attempt must run to have got clearly further than those that failed.
func longerThanFailures(streak state.Streak) time.Duration {
	const statusLag = 10 * time.Second // a container that has exited may be shown as running for a while
	return 2*streak.LongestRun + statusLag
}
