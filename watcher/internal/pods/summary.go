package pods

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Summary is what one Job's Pods have shown. Its exported methods only read.
type Summary state.PodSummary

func (s *Summary) podIndex(uid string) int {
	for i := range s.Unfinished {
		if s.Unfinished[i].UID == uid {
			return i
		}
	}
	return -1
}

// change says how an observation of a Pod came about.
type change struct {
	added, gone bool
	listed      bool
	// isBaseline means that what the Pod has done so far gives no event.
	isBaseline bool
	now        time.Time
	// skipsAttempts means that the Pod may have had attempts that no observation has shown: a status holds only a container's last two.
	skipsAttempts bool
	// readsProgress means that the Job's logs may hold progress lines.
	readsProgress bool
	// keepsResult means that the Job may want what its Pods leave in their termination logs.
	keepsResult bool
	// runTogether is how many Pods may be waiting for each other, and 0 if each works by itself.
	runTogether int32
	// failedIndexes are the Job's, as far as they are known.
	failedIndexes string
}

// observe takes one observation of a Pod.
func (s *Summary) observe(observed diagnose.Observation, how change) {
	at, ended := s.podIndex(observed.UID), how.gone || !observed.EndedAt.IsZero()
	before := observed.Pod
	if how.gone || observed.Stopping {
		defer s.markGone(func(name string) bool { return name == observed.Name })
	}
	s.recordFinalizer(observed, how)
	isNew := !ended || how.added || observed.CreatedAt.After(s.CreatedAt)
	switch {
	case at >= 0:
		before = s.Unfinished[at]
		s.Restarts += max(observed.Restarts-before.Restarts, 0)
	case isNew:
		s.addPod(observed, how)
	case !how.listed:
		return // its end has been seen
	}
	how.skipsAttempts = at < 0 || observed.Restarts > before.Restarts+1
	s.recordFailures(observed, before, at >= 0, how)
	s.recordMove(observed, before, at >= 0, how)
	s.recordWork(observed, before, how)
	s.recordSuspect(observed.Suspect, how.now)
	wasStopping := at >= 0 && before.Stopping
	if how.keepsResult && !wasStopping && hasDoneItsWork(&observed) {
		s.recordResult(observed, how.listed)
	}
	if ended {
		s.removePod(at, observed, how.now)
	} else {
		s.updatePod(at, observed.Pod, how)
	}
}

// recordFinalizer follows a Pod that has ended until the Job controller has counted it.
func (s *Summary) recordFinalizer(observed diagnose.Observation, how change) {
	if observed.Uncounted && !how.gone {
		s.Uncounted = &state.EndedPod{Name: observed.Name, Node: observed.Node, Succeeded: observed.Succeeded}
	} else if s.Uncounted != nil && s.Uncounted.Name == observed.Name {
		s.Uncounted = nil
	}
}

// recordSuspect keeps the first container that is known to have been cut short, or else the last that may have been.
func (s *Summary) recordSuspect(suspect *state.Failure, now time.Time) {
	if suspect == nil || s.WasCutShort() {
		return
	}
	if s.Suspect == nil || s.Suspect.Key != suspect.Key {
		s.Suspect = &state.FailedAttempt{Failure: *suspect, SeenAt: now}
	}
}

// recordMove notes that work has stopped or succeeded. Unless wasKnown, before is the Pod as it is now.
func (s *Summary) recordMove(observed diagnose.Observation, before state.Pod, wasKnown bool, how change) {
	hasEnded, isDeleted := !observed.EndedAt.IsZero(), how.gone || observed.Stopping
	s.MovedAt = clock.Later(s.MovedAt, observed.MovedAt)
	stoppedWorking := before.IsWorking() && !observed.IsWorking()
	hasMadeRoom := stoppedWorking || hasEnded || how.gone
	// The next Pod gets its turn only once the kubelet has reported this one's end, which can be long after it.
	if hasMadeRoom && wasKnown && !how.listed {
		s.MovedAt = clock.Later(s.MovedAt, how.now)
	}
	if observed.Succeeded && !observed.Stopping {
		s.countSuccess(observed.EndedAt)
	}
	wasInThisBackoff := wasKnown && before.Busy.Backoff && observed.Restarts <= before.Restarts
	hasCrashed := observed.Busy.Backoff && !observed.Busy.Init && !wasInThisBackoff
	hasLeftLog := (hasEnded || hasCrashed) && !isDeleted
	if hasLeftLog && how.readsProgress && !how.isBaseline {
		s.Unread = &state.StoppedPod{Name: observed.Name, DefaultContainer: observed.DefaultContainer, Restarts: observed.Restarts}
	}
}

// recordWork notes that the work is going, or was until this change.
func (s *Summary) recordWork(observed diagnose.Observation, before state.Pod, how change) {
	isAtWork := func(pod *state.Pod) bool { return pod.IsWorking() && !pod.Busy.Init }
	hasWorked := observed.Succeeded || isAtWork(&before) || isAtWork(&observed.Pod)
	if !hasWorked {
		return
	}
	missing := how.runTogether - 1
	for i := 0; i < len(s.Unfinished) && missing > 0; i++ {
		if s.Unfinished[i].UID != observed.UID && isAtWork(&s.Unfinished[i]) {
			missing--
		}
	}
	if missing <= 0 || hasDoneItsWork(&observed) {
		s.WorkedAt = how.now.UTC().Truncate(time.Second)
	}
}

// addPod takes a Pod that is seen for the first time, which may stand in for one that failed.
func (s *Summary) addPod(observed diagnose.Observation, how change) {
	s.CreatedAt, s.Restarts = clock.Later(s.CreatedAt, observed.CreatedAt), s.Restarts+observed.Restarts
	for i, failure := range slices.Backward(s.Failures) {
		// A watch gives the order, and a list only times, which come from different clocks.
		cameAfter := how.added || !observed.CreatedAt.Before(failure.At)
		replacesIt := failure.Replaceable && failure.Index == observed.Index && cameAfter
		if !replacesIt {
			continue
		}
		s.countRetry(&s.Failures[i], how)
		for j := range s.Failures {
			s.Failures[j].Replaceable = s.Failures[j].Replaceable && s.Failures[j].Cause.Pod != failure.Cause.Pod
		}
		return
	}
}

func (s *Summary) updatePod(at int, pod state.Pod, how change) {
	if waiting := pod.Waiting; waiting != nil {
		if at >= 0 && isSameWait(s.Unfinished[at].Waiting, waiting) {
			waiting.NoticedAt = s.Unfinished[at].Waiting.NoticedAt
		} else if !how.listed {
			// A Pod's own times will not do: one that was gated for an hour looks unschedulable for as long.
			waiting.NoticedAt = how.now
		}
	}
	if at >= 0 {
		s.Unfinished[at] = pod
	} else {
		s.Unfinished = append(s.Unfinished, pod)
	}
}

func isSameWait(before, now *state.Waiting) bool {
	return before != nil && before.Obstacle == now.Obstacle && before.Container == now.Container
}

func (s *Summary) removePod(at int, observed diagnose.Observation, now time.Time) {
	if at >= 0 {
		s.Unfinished = slices.Delete(s.Unfinished, at, at+1)
	}
	if observed.Stopping || observed.EndedAt.IsZero() {
		if at >= 0 {
			s.EndedAt = clock.Later(s.EndedAt, cmp.Or(observed.StoppedAt, now))
		}
		return
	}
	s.EndedAt, s.FinishedAt = clock.Later(s.EndedAt, observed.EndedAt), clock.Later(s.FinishedAt, observed.EndedAt)
}

// HasLivePods reports whether a Pod is known that has neither ended nor is being deleted.
func (s *Summary) HasLivePods() bool {
	return slices.ContainsFunc(s.Unfinished, func(pod state.Pod) bool { return !pod.Stopping })
}

// UnfinishedRestarts counts the restarts in the Pods that have not ended.
func (s *Summary) UnfinishedRestarts() (restarts int32) {
	for i := range s.Unfinished {
		restarts += s.Unfinished[i].Restarts
	}
	return restarts
}

// WasCutShort reports whether a container of a Pod that succeeded is known to have been killed. Suspect is then that container.
func (s *Summary) WasCutShort() bool {
	return s.Suspect != nil && (s.Suspect.Probe != "" || diagnose.IsOutOfMemory(&s.Suspect.Failure))
}
