package detect

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// podHistory adds to the stored record the rules that keep it up to date.
type podHistory state.PodSummary

func (h *podHistory) podIndex(uid string) int {
	for i := range h.Unfinished {
		if h.Unfinished[i].UID == uid {
			return i
		}
	}
	return -1
}

// podChange says how an observation of a Pod came about.
type podChange struct {
	added, gone bool
	listed      bool
	// isHistory means that what the Pod has done so far gives no event.
	isHistory bool
	now       time.Time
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
func (h *podHistory) observe(observed diagnose.Observation, change podChange) {
	at, ended := h.podIndex(observed.UID), change.gone || !observed.EndedAt.IsZero()
	before := observed.Pod
	if change.gone || observed.Stopping {
		defer h.markGone(func(name string) bool { return name == observed.Name })
	}
	h.recordFinalizer(observed, change)
	switch {
	case at >= 0:
		before = h.Unfinished[at]
		h.Restarts += max(observed.Restarts-before.Restarts, 0)
	case !ended || change.added || observed.CreatedAt.After(h.CreatedAt):
		h.addPod(observed, change)
	case !change.listed:
		return // its end has been seen
	}
	change.skipsAttempts = at < 0 || observed.Restarts > before.Restarts+1
	h.recordFailures(observed, before, at >= 0, change)
	h.recordMove(observed, before, at >= 0, change)
	h.recordWork(observed, before, change)
	if suspect := observed.Suspect; suspect != nil && !wasCutShort(h.Suspect) && (h.Suspect == nil || h.Suspect.Key != suspect.Key) {
		h.Suspect = &state.FailedAttempt{Failure: *suspect, SeenAt: change.now}
	}
	wasStopping := at >= 0 && before.Stopping
	if change.keepsResult && !wasStopping && hasDoneItsWork(&observed) {
		h.recordResult(observed, change.listed)
	}
	if ended {
		h.removePod(at, observed, change.now)
	} else {
		h.updatePod(at, observed.Pod, change)
	}
}

// recordFinalizer follows a Pod that has ended until the Job controller has counted it.
func (h *podHistory) recordFinalizer(observed diagnose.Observation, change podChange) {
	if observed.Uncounted && !change.gone {
		h.Uncounted = &state.EndedPod{Name: observed.Name, Node: observed.Node, Succeeded: observed.Succeeded}
	} else if h.Uncounted != nil && h.Uncounted.Name == observed.Name {
		h.Uncounted = nil
	}
}

// recordMove notes that work has stopped or succeeded. Unless wasKnown, before is the Pod as it is now.
func (h *podHistory) recordMove(observed diagnose.Observation, before state.Pod, wasKnown bool, change podChange) {
	hasEnded, isDeleted := !observed.EndedAt.IsZero(), change.gone || observed.Stopping
	h.MovedAt = clock.Later(h.MovedAt, observed.MovedAt)
	// The next Pod gets its turn only once the kubelet has reported this one's end, which can be long after it.
	if wasKnown && !change.listed && (before.IsWorking() && !observed.IsWorking() || hasEnded || change.gone) {
		h.MovedAt = clock.Later(h.MovedAt, change.now)
	}
	if observed.Succeeded && !observed.Stopping {
		h.countSuccess(observed.EndedAt)
	}
	hasCrashed := observed.Busy.Backoff && !observed.Busy.Init && (!wasKnown || !before.Busy.Backoff || observed.Restarts > before.Restarts)
	if change.readsProgress && !change.isHistory && !isDeleted && (hasEnded || hasCrashed) {
		h.Unread = new(stoppedPodOf(&observed.Pod))
	}
}

// recordWork notes that the work is going, or was until this change.
func (h *podHistory) recordWork(observed diagnose.Observation, before state.Pod, change podChange) {
	isAtWork := func(pod *state.Pod) bool { return pod.IsWorking() && !pod.Busy.Init }
	if !observed.Succeeded && !isAtWork(&before) && !isAtWork(&observed.Pod) {
		return
	}
	missing := change.runTogether - 1
	for i := 0; i < len(h.Unfinished) && missing > 0; i++ {
		if h.Unfinished[i].UID != observed.UID && isAtWork(&h.Unfinished[i]) {
			missing--
		}
	}
	if missing <= 0 || hasDoneItsWork(&observed) {
		h.WorkedAt = change.now.UTC().Truncate(time.Second)
	}
}

// addPod takes a Pod that is seen for the first time, which may stand in for one that failed.
func (h *podHistory) addPod(observed diagnose.Observation, change podChange) {
	h.CreatedAt, h.Restarts = clock.Later(h.CreatedAt, observed.CreatedAt), h.Restarts+observed.Restarts
	for i, failure := range slices.Backward(h.Failures) {
		// A watch gives the order, and a list only times, which come from different clocks.
		if !failure.Replaceable || failure.Index != observed.Index || !change.added && observed.CreatedAt.Before(failure.At) {
			continue
		}
		h.countRetry(&h.Failures[i], change)
		for j := range h.Failures {
			h.Failures[j].Replaceable = h.Failures[j].Replaceable && h.Failures[j].Cause.Pod != failure.Cause.Pod
		}
		return
	}
}

func (h *podHistory) updatePod(at int, pod state.Pod, change podChange) {
	if waiting := pod.Waiting; waiting != nil {
		if at >= 0 && h.Unfinished[at].Waiting != nil && h.Unfinished[at].Waiting.Obstacle == waiting.Obstacle && h.Unfinished[at].Waiting.Container == waiting.Container {
			waiting.NoticedAt = h.Unfinished[at].Waiting.NoticedAt
		} else if !change.listed {
			// A Pod's own times will not do: one that was gated for an hour looks unschedulable for as long.
			waiting.NoticedAt = change.now
		}
	}
	if at >= 0 {
		h.Unfinished[at] = pod
	} else {
		h.Unfinished = append(h.Unfinished, pod)
	}
}

func (h *podHistory) removePod(at int, observed diagnose.Observation, now time.Time) {
	if at >= 0 {
		h.Unfinished = slices.Delete(h.Unfinished, at, at+1)
	}
	if observed.Stopping || observed.EndedAt.IsZero() {
		if at >= 0 {
			h.EndedAt = clock.Later(h.EndedAt, cmp.Or(observed.StoppedAt, now))
		}
		return
	}
	h.EndedAt, h.FinishedAt = clock.Later(h.EndedAt, observed.EndedAt), clock.Later(h.FinishedAt, observed.EndedAt)
}

// hasNoLivePods reports whether every Pod that is known has ended, or is being deleted.
func (h *podHistory) hasNoLivePods() bool {
	return !slices.ContainsFunc(h.Unfinished, func(pod state.Pod) bool { return !pod.Stopping })
}

func (h *podHistory) liveRestarts() (restarts int32) {
	for i := range h.Unfinished {
		restarts += h.Unfinished[i].Restarts
	}
	return restarts
}
