package diagnose

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// The kubelet's limits on termination messages. It shares the Pod's equally among all containers.
const (
	maxTerminationBytes    = 4 << 10
	maxPodTerminationBytes = 12 << 10
)

// terminationMessagesOf is for a Pod that has succeeded. The texts are a program's answer, so they are neither masked nor tidied.
// None can be log text: the kubelet falls back to the log only for a container that failed.
func terminationMessagesOf(in *corev1.Pod, observed Observation) (messages []state.TerminationMessage) {
	for c := range containersOf(in) {
		ended := c.State.Terminated
		leftResult := ended != nil && ended.ExitCode == 0 && ended.Message != ""
		if c.init || !leftResult {
			continue
		}
		containers := len(in.Spec.Containers) + len(in.Spec.InitContainers) + len(in.Spec.EphemeralContainers)
		limit := min(maxTerminationBytes, maxPodTerminationBytes/containers)
		index, _ := strconv.Atoi(observed.Index)
		messages = append(messages, state.TerminationMessage{
			Container: c.Name, Pod: observed.Name, Index: index, EndedAt: observed.EndedAt,
			Text:      strings.Clone(clip.Bytes.Prefix(ended.Message, maxTerminationBytes)),
			Truncated: len(ended.Message) >= limit,
		})
	}
	return messages
}
