package pods

import (
	"cmp"
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// maxFailures is enough to find the one that ended the Job, and bounds a Job with thousands.
const maxFailures = 6

// recordFailures takes what is new in an observation of a Pod. Unless wasKnown, before is the Pod as it is now.
func (s *Summary) recordFailures(observed diagnose.Observation, before state.Pod, wasKnown bool, how change) {
	wasStopping := wasKnown && before.Stopping
	for _, failure := range observed.Failures {
		isOld := failure.Restarted && wasKnown && observed.Restarts <= before.Restarts
		isKill := wasStopping && failure.Cause.ExitCode != nil
		if !isOld && !isKill {
			s.recordFailure(failure, observed, how)
		}
	}
	wasLive := wasKnown || !how.gone && observed.EndedAt.IsZero()
	isNewlyDeleted := (observed.Stopping || how.gone) && !wasStopping
	if isNewlyDeleted && wasLive && !observed.Succeeded {
		s.recordFailure(diagnose.Deletion(before, cmp.Or(observed.StoppedAt, how.now)), observed, how)
	}
}

// LastFailure returns the latest failure that matches, or nil.
func (s *Summary) LastFailure(matches func(*state.FailedAttempt) bool) *state.FailedAttempt {
	for i := range slices.Backward(s.Failures) {
		if matches(&s.Failures[i]) {
			return &s.Failures[i]
		}
	}
	return nil
}

// LastDeletion returns the failure of the Pod that was last deleted, or nil.
func (s *Summary) LastDeletion() *state.FailedAttempt {
	return s.LastFailure((*state.FailedAttempt).IsDeletion)
}

func (s *Summary) countRetry(failure *state.FailedAttempt, how change) {
	if failure.Retry == 0 && !how.isBaseline {
		s.Retries++
		failure.Retry = s.Retries
	}
}

// recordFailure files a failure, or takes a newer version of one.
func (s *Summary) recordFailure(seen state.Failure, observed diagnose.Observation, how change) {
	isOver := observed.Stopping || how.gone || !observed.EndedAt.IsZero()
	if i := slices.IndexFunc(s.Failures, func(f state.FailedAttempt) bool { return f.Key == seen.Key }); i >= 0 {
		failure := &s.Failures[i]
		if diagnose.IsVague(&seen) {
			s.countRetry(failure, how)
			return
		}
		// The first fetch may have come after the restart, and so have read the next attempt's log.
		if seen.Restarted && !failure.Restarted {
			failure.LogTried = false
			s.countRetry(failure, how)
		}
		if diagnose.HasLog(&seen) {
			seen.Cause.LogTail = failure.Cause.LogTail
		}
		failure.Failure = seen
		hasJustEnded := isOver && s.podIndex(observed.UID) >= 0
		awaitsRetry := !seen.Restarted && failure.Retry == 0
		failure.Replaceable = failure.Replaceable || hasJustEnded && awaitsRetry
		return
	}
	s.insert(state.FailedAttempt{Failure: seen, Index: observed.Index, SeenAt: how.now, Replaceable: isOver && !seen.Restarted}, how)
}

func (s *Summary) insert(failure state.FailedAttempt, how change) {
	if failure.IsDeletion() {
		// A deletion is the cause only where nothing else is. When a Job fails, all its Pods get one.
		endedSamePod := func(f state.FailedAttempt) bool {
			return f.Cause.Pod == failure.Cause.Pod && f.Cause.ExitCode == nil && !f.Restarted
		}
		if slices.ContainsFunc(s.Failures, endedSamePod) {
			return
		}
		s.Failures = slices.DeleteFunc(s.Failures, func(f state.FailedAttempt) bool { return f.IsDeletion() })
	}
	at := len(s.Failures)
	for at > 0 && s.Failures[at-1].At.After(failure.At) {
		at--
	}
	if at == 0 && len(s.Failures) == maxFailures {
		return // it may have been here before, and been dropped
	}
	if failure.Restarted {
		s.countRetry(&failure, how)
	}
	s.countFailure(&failure.Failure, how)
	s.Failures = slices.Insert(s.Failures, at, failure)
	if len(s.Failures) > maxFailures {
		s.dropOldest(how.failedIndexes)
	}
}

// dropOldest spares one failure of an index that has failed for good: that will be the Job's cause.
func (s *Summary) dropOldest(failedIndexes string) {
	drop := 0
	if workload.HasIndex(failedIndexes, s.Failures[0].Index) && !workload.HasIndex(failedIndexes, s.Failures[1].Index) {
		drop = 1
	}
	s.Failures = slices.Delete(s.Failures, drop, drop+1)
}

// markGone notes which failures' Pods have been deleted, and their logs with them.
func (s *Summary) markGone(isGone func(podName string) bool) {
	for i := range s.Failures {
		cause := &s.Failures[i].Cause
		cause.PodGone = cause.PodGone || isGone(cause.Pod)
	}
}

// dropLogText is for what was saved while watch.logLines was on.
func (s *Summary) dropLogText() {
	if s.Child != nil && s.Child.MayQuoteLog {
		s.Child = nil
	}
	for i := range s.Failures {
		failure := &s.Failures[i]
		failure.Cause.LogTail = ""
		if failure.FromLog {
			failure.Cause.Message = ""
		}
	}
}
