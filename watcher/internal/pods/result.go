package pods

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
func (s *Summary) recordResult(observed diagnose.Observation, isListed bool) {
	result := *cmp.Or(s.Result, &state.Result{}) // a copy, since a snapshot may share it
	result.DefaultContainer, result.Messages = observed.DefaultContainer, slices.Clone(result.Messages)
	if !isListed {
		result.Pods++
	}
	for _, message := range observed.Messages {
		i := IndexOfMessage(result.Messages, message.Container)
		switch {
		case i >= 0 && isPreferred(message, result.Messages[i]):
			result.Messages[i] = message
		case i < 0 && len(result.Messages) < maxResultMessages:
			result.Messages = append(result.Messages, message)
		}
	}
	s.Result = &result
}

// IndexOfMessage finds a container's message, or returns -1.
func IndexOfMessage(messages []state.TerminationMessage, container string) int {
	return slices.IndexFunc(messages, func(m state.TerminationMessage) bool { return m.Container == container })
}

// isPreferred puts the lowest index first, and then the Pod that ended last. The order in which Pods are seen plays no part.
func isPreferred(m, other state.TerminationMessage) bool {
	return cmp.Or(cmp.Compare(m.Index, other.Index), other.EndedAt.Compare(m.EndedAt), cmp.Compare(m.Pod, other.Pod)) < 0
}
