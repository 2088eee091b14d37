package detect

import (
	"cmp"
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// maxFailures is enough to find the one that ended the Job, and bounds a Job with thousands.
const maxFailures = 6

// recordFailures takes what is new in an observation of a Pod. Unless wasKnown, before is the Pod as it is now.
func (h *podHistory) recordFailures(observed diagnose.Observation, before state.Pod, wasKnown bool, change podChange) {
	wasStopping := wasKnown && before.Stopping
	for _, failure := range observed.Failures {
		isOld := failure.Restarted && wasKnown && observed.Restarts <= before.Restarts
		if isKill := wasStopping && failure.Cause.ExitCode != nil; !isOld && !isKill {
			h.recordFailure(failure, observed, change)
		}
	}
	wasLive := wasKnown || !change.gone && observed.EndedAt.IsZero()
	if (observed.Stopping || change.gone) && !wasStopping && wasLive && !observed.Succeeded {
		h.recordFailure(diagnose.Deletion(before, cmp.Or(observed.StoppedAt, change.now)), observed, change)
	}
}

func (h *podHistory) countRetry(failure *state.FailedAttempt, change podChange) {
	if failure.Retry == 0 && !change.isHistory {
		h.Retries++
		failure.Retry = h.Retries
	}
}

// recordFailure files a failure, or takes a newer version of one.
func (h *podHistory) recordFailure(seen state.Failure, observed diagnose.Observation, change podChange) {
	isOver := observed.Stopping || change.gone || !observed.EndedAt.IsZero()
	if i := slices.IndexFunc(h.Failures, func(f state.FailedAttempt) bool { return f.Key == seen.Key }); i >= 0 {
		failure := &h.Failures[i]
		if diagnose.IsVague(&seen) {
			h.countRetry(failure, change)
			return
		}
		// The first fetch may have come after the restart, and so have read the next attempt's log.
		if seen.Restarted && !failure.Restarted {
			failure.LogTried = false
			h.countRetry(failure, change)
		}
		if diagnose.HasLog(&seen) {
			seen.Cause.LogTail = failure.Cause.LogTail
		}
		failure.Failure = seen
		failure.Replaceable = failure.Replaceable || isOver && !seen.Restarted && h.podIndex(observed.UID) >= 0 && failure.Retry == 0
		return
	}
	h.insert(state.FailedAttempt{Failure: seen, Index: observed.Index, SeenAt: change.now, Replaceable: isOver && !seen.Restarted}, change)
}

func (h *podHistory) insert(failure state.FailedAttempt, change podChange) {
	if failure.IsDeletion() {
		// A deletion is the cause only where nothing else is. When a Job fails, all its Pods get one.
		if slices.ContainsFunc(h.Failures, func(f state.FailedAttempt) bool {
			return f.Cause.Pod == failure.Cause.Pod && f.Cause.ExitCode == nil && !f.Restarted
		}) {
			return
		}
		h.Failures = slices.DeleteFunc(h.Failures, func(f state.FailedAttempt) bool { return f.IsDeletion() })
	}
	at := len(h.Failures)
	for at > 0 && h.Failures[at-1].At.After(failure.At) {
		at--
	}
	if at == 0 && len(h.Failures) == maxFailures {
		return // it may have been here before, and been dropped
	}
	if failure.Restarted {
		h.countRetry(&failure, change)
	}
	h.countFailure(&failure.Failure, change)
	h.Failures = slices.Insert(h.Failures, at, failure)
	if len(h.Failures) > maxFailures {
		h.dropOldest(change.failedIndexes)
	}
}

// dropOldest spares one failure of an index that has failed for good: that will be the Job's cause.
func (h *podHistory) dropOldest(failedIndexes string) {
	drop := 0
	if hasIndex(failedIndexes, h.Failures[0].Index) && !hasIndex(failedIndexes, h.Failures[1].Index) {
		drop = 1
	}
	h.Failures = slices.Delete(h.Failures, drop, drop+1)
}

// markGone notes which failures' Pods have been deleted, and their logs with them.
func (h *podHistory) markGone(isGone func(podName string) bool) {
	for i := range h.Failures {
		cause := &h.Failures[i].Cause
		cause.PodGone = cause.PodGone || isGone(cause.Pod)
	}
}
