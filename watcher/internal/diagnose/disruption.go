package diagnose

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

var disruptionReasons = map[string]string{
	"PreemptionByScheduler": reasonPreempted, "Preempting": reasonPreempted, "DeletionByPodGC": reasonNodeLost,
	"Terminated": reasonEvicted, "NodeShutdown": reasonEvicted,
}

// disruptionOf returns what ended the Pod from outside. The deaths of its containers then say nothing.
func disruptionOf(in *corev1.Pod, observed Observation) *state.Failure {
	failed := in.Status.Phase == corev1.PodFailed
	target := conditionOf(in, corev1.DisruptionTarget)
	isGoing := failed || observed.Stopping
	cause := event.Cause{Pod: observed.Name, Node: observed.Node}
	switch {
	case failed && in.Status.Reason != "":
		cause.Reason, cause.Message = cmp.Or(disruptionReasons[in.Status.Reason], scrub.Name(in.Status.Reason)), message(in.Status.Message)
	case target.Status == corev1.ConditionTrue && isGoing:
		cause.Reason, cause.Message = cmp.Or(disruptionReasons[target.Reason], reasonEvicted), message(target.Message)
	default:
		return nil
	}
	at := lastChange(in)
	return &state.Failure{PodUID: observed.UID, At: at, RanFor: max(at.Sub(cmp.Or(TimeOf(in.Status.StartTime), at)), 0), Cause: cause, Attempt: observed.attempt}
}

// kubeletEviction is one of the kubelet's reasons to evict a Pod, which only the message tells apart.
type kubeletEviction struct {
	phrase, verb, advice string
	// isDisruption means that the Pod gets the condition DisruptionTarget. One that passed a limit of its own, or was never admitted, does not.
	isDisruption bool
}

var kubeletEvictions = []kubeletEviction{
	{"Usage of EmptyDir volume", "was evicted", "Raise the sizeLimit of that volume, or write less to it", false},
	{"its local ephemeral storage limit", "was evicted", "Raise that container's ephemeral-storage limit, or write less to its files and its log", false},
	{"ephemeral local storage usage exceeds", "was evicted", "Raise its containers' ephemeral-storage limits, or write less to their files, logs and emptyDir volumes", false},
	{"node had condition: [DiskPressure]", "was refused by its node", "Free disk space on that node, or let the Pod run on another", false},
	{"node had condition", "was refused by its node", "Relieve that node, or let the Pod run on another", false},
	{"low on resource: memory", "was evicted", "Raise its memory request to what it uses, since Pods above their request go first", true},
	{"low on resource: ephemeral-storage", "was evicted", "Free disk space on that node, or request the ephemeral-storage that the Pod uses", true},
	{"low on resource", "was evicted", "Find what uses that up on the node", true},
}

// kubeletEvictionOf returns nil for a drain, a shutdown or the taint of a dead node.
func kubeletEvictionOf(cause *event.Cause) *kubeletEviction {
	for i := range kubeletEvictions {
		if strings.Contains(cause.Message, kubeletEvictions[i].phrase) {
			return &kubeletEvictions[i]
		}
	}
	return nil
}

// IsInterruption reports whether the Pod was taken away for a reason that has nothing to do with its work, so that another try may well succeed.
func IsInterruption(f *state.Failure) bool {
	switch f.Cause.Reason {
	case reasonDeleted, reasonPreempted, reasonNodeLost:
		return true
	case reasonEvicted:
		return kubeletEvictionOf(&f.Cause) == nil
	}
	return false
}

const ignore = "; a podFailurePolicy that ignores DisruptionTarget keeps this from counting against backoffLimit."

// WithoutJobAdvice leaves out of a hint the settings that only a Job has.
func WithoutJobAdvice(hint string) string { return strings.Replace(hint, ignore, ".", 1) }

func explainDisruption(cause event.Cause) (sentence, hint string) {
	pod := "Pod " + cause.Pod
	switch cause.Reason {
	case reasonEvicted:
		eviction := cmp.Or(kubeletEvictionOf(&cause), &kubeletEviction{verb: "was evicted", advice: "Its node was drained or went down, so run it again", isDisruption: true})
		if eviction.isDisruption {
			return pod + " " + eviction.verb, eviction.advice + ignore
		}
		return pod + " " + eviction.verb, eviction.advice + "."
	case reasonPreempted:
		return pod + " was preempted", "Give it a higher priority class" + ignore
	case reasonNodeLost:
		return pod + " lost its node", "Run it again" + ignore
	case reasonDeadline:
		return pod + " ran past its own deadline", "Raise activeDeadlineSeconds in the Pod template, or make the work faster."
	case reasonDeleted:
		return pod + " was deleted before it finished", "Find out who deleted the Pod: a deleted Pod counts against backoffLimit."
	}
	return fmt.Sprintf("%s was refused or stopped by its node (%s)", pod, cause.Reason), "Look at the node's state and its free resources."
}

// NamespaceDeleted is the clause for work that goes with its namespace, and ReasonNamespaceDeleted the word.
const (
	NamespaceDeleted       = "its namespace was deleted"
	ReasonNamespaceDeleted = "NamespaceDeleted"
)

// ExplainNamespaceDeleted describes a Job that goes with its namespace. deletion is that of its last Pod, or nil.
func ExplainNamespaceDeleted(deletion *state.FailedAttempt) Explanation {
	var cause event.Cause
	if deletion != nil {
		cause = deletion.Cause
	}
	cause.Reason, cause.Hint, cause.PodGone = ReasonNamespaceDeleted, "Nothing is wrong with the work, if the namespace was meant to go.", true
	return Explanation{cause, NamespaceDeleted}
}
