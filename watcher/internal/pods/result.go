package detect

import (
	"cmp"
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// maxResultMessages bounds a Job whose Pods each have other containers.
const maxResultMessages = 16

// hasDoneItsWork reports whether the Pod has succeeded, and did not merely exit with code 0 when it was deleted.
func hasDoneItsWork(observed *diagnose.Observation) bool {
	return observed.Succeeded && (!observed.Stopping || !observed.EndedAt.After(observed.StoppedAt))
}

// recordResult takes a Pod that has done its work. A list shows Pods again, so it counts them by itself.
func (h *podHistory) recordResult(observed diagnose.Observation, isListed bool) {
	result := *cmp.Or(h.Result, &state.Result{}) // a copy, since a snapshot may share it
	result.DefaultContainer, result.Messages = observed.DefaultContainer, slices.Clone(result.Messages)
	if !isListed {
		result.Pods++
	}
	for _, message := range observed.Messages {
		i := indexOfMessage(result.Messages, message.Container)
		switch {
		case i >= 0 && isPreferred(message, result.Messages[i]):
			result.Messages[i] = message
		case i < 0 && len(result.Messages) < maxResultMessages:
			result.Messages = append(result.Messages, message)
		}
	}
	h.Result = &result
}

func indexOfMessage(messages []state.TerminationMessage, container string) int {
	return slices.IndexFunc(messages, func(m state.TerminationMessage) bool { return m.Container == container })
}

// isPreferred puts the lowest index first, and then the Pod that ended last. The order in which Pods are seen plays no part.
func isPreferred(m, other state.TerminationMessage) bool {
	return cmp.Or(cmp.Compare(m.Index, other.Index), other.EndedAt.Compare(m.EndedAt), cmp.Compare(m.Pod, other.Pod)) < 0
}

// keepsResult reports whether the Job may want its result, or has not been seen yet.
func (d *podStore) keepsResult(jobUID string) bool {
	entry := d.State.Jobs[jobUID]
	return entry == nil || d.mayWantResult(entry.Job)
}

// bearsOnResult reports whether a listed Pod that has succeeded is worth keeping until the list is whole.
func (d *podStore) bearsOnResult(observed *diagnose.Observation) bool {
	_, isTracked := d.State.Jobs[observed.JobUID]
	return (isTracked || len(observed.Messages) > 0) && d.keepsResult(observed.JobUID)
}

// countListedResults takes how many of the Job's Pods a list has shown to have done their work.
func (d *podStore) countListedResults(jobUID string, pods int32) {
	if result := d.get(jobUID).Result; result != nil && result.Pods < pods {
		counted := *result
		counted.Pods = pods
		d.edit(jobUID).Result = &counted
	}
}

// dropResult forgets what was kept before the Job was known not to want it.
func (d *podStore) dropResult(jobUID string) {
	if d.get(jobUID).Result != nil {
		d.edit(jobUID).Result = nil
	}
}
