package diagnose

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jobherald/jobherald/watcher/event"
)

// Explanation is a cause with its hint, and the same as a clause for a summary.
type Explanation struct {
	Cause    event.Cause
	Sentence string
}

func containerName(name string, init bool) string {
	if init {
		return "init container " + name
	}
	return "container " + name
}

func withDetail(sentence, detail string) string {
	if detail == "" {
		return sentence
	}
	return sentence + ": " + detail
}

// Explain puts the failure into words.
func (f *Failure) Explain() Explanation {
	cause := f.Cause
	var sentence string
	if cause.ExitCode != nil {
		sentence, cause.Hint = explainExit(cause)
	} else {
		sentence, cause.Hint = explainDisruption(cause)
	}
	return Explanation{cause, withDetail(sentence, cause.Message)}
}

func explainExit(cause event.Cause) (sentence, hint string) {
	const cannotExecute, notFound = 126, 127
	name, code := containerName(cause.Container, cause.Init), *cause.ExitCode
	exited := fmt.Sprintf("%s exited with code %d", name, code)
	switch {
	case cause.Reason == reasonOOMKilled && cause.MemoryLimit != "":
		return fmt.Sprintf("%s ran out of memory (limit %s)", name, cause.MemoryLimit), "Raise the memory limit of " + name + "."
	case cause.Reason == reasonOOMKilled:
		return name + " ran out of memory", "Raise the memory request of " + name + ", which has no limit of its own."
	case cause.Reason == reasonStartError, cause.Reason == reasonCannotRun:
		return name + " could not be started", "Check the command of " + name + ", and that its image has that program."
	case code == cannotExecute, code == notFound:
		return exited, "A shell gives this code for a command that is missing or not executable; check the command and the image."
	case code == exitKilled, code == exitTerminated:
		return exited + " (" + cause.Signal + ")", "Something stopped " + name + "; look at its liveness probe and its memory use."
	case cause.Signal != "":
		exited += " (" + cause.Signal + ")"
	}
	return exited, "Read the log of " + name + "."
}

func explainDisruption(cause event.Cause) (sentence, hint string) {
	const ignore = "a podFailurePolicy that ignores DisruptionTarget keeps this from counting against backoffLimit."
	pod := "Pod " + cause.Pod
	switch cause.Reason {
	case reasonEvicted:
		// The kubelet names a resource or a limit. A drain, a shutdown or the taint of a dead node does not.
		if strings.Contains(cause.Message, "resource") || strings.Contains(cause.Message, "limit") {
			return pod + " was evicted", "Raise its request or limit for what ran short; " + ignore
		}
		return pod + " was evicted", "Its node was drained or went down, so run it again; " + ignore
	case reasonPreempted:
		return pod + " was preempted", "Give it a higher priority class; " + ignore
	case reasonNodeLost:
		return pod + " lost its node", "Run it again; " + ignore
	case reasonDeadline:
		return pod + " ran past its own deadline", "Raise activeDeadlineSeconds in the Pod template, or make the work faster."
	case reasonRestarted:
		return containerName(cause.Container, cause.Init) + " failed and was restarted", "The node has kept no record of how that attempt ended."
	case reasonDeleted:
		return pod + " was deleted before it finished", "Find out who deleted the Pod: a deleted Pod counts against backoffLimit."
	}
	return fmt.Sprintf("%s was refused or stopped by its node (%s)", pod, cause.Reason), "Look at the node's state and its free resources."
}

// Explain puts the trouble of pod into words. For PodCreation, there is no Pod.
func (t *Trouble) Explain(pod Pod) Explanation {
	cause := event.Cause{
		Reason: cmp.Or(t.Reason, string(t.Obstacle)), Pod: pod.Name, Container: t.Container, Init: t.Init, Node: pod.Node, Message: t.Message,
	}
	var sentence string
	switch name := containerName(t.Container, t.Init); t.Obstacle {
	case ImagePull:
		sentence, cause.Hint = name+" cannot pull image "+t.Image, "Check the image's name and tag, and the Pod's imagePullSecrets."
	case ContainerConfig:
		sentence, cause.Hint = name+" cannot be created", "Create the Secret or ConfigMap that it needs, or correct the container's settings."
	case Unschedulable:
		sentence, cause.Hint = "Pod "+pod.Name+" cannot be scheduled", "Lower its requests, loosen where it may run, or add a node that fits."
	case PodCreation:
		sentence, cause.Hint = "its Pods cannot be created", refusalHint(t.Message)
	case Terminating:
		sentence, cause.Hint = "Pod "+pod.Name+" was deleted, but does not stop", "Check its node. If that is gone for good, delete the Pod with --force."
	default:
		sentence, cause.Hint = "Pod "+pod.Name+" does not start", "Check its volumes, the node's network and its sidecars, or whether its image is still being pulled."
	}
	return Explanation{cause, withDetail(sentence, t.Message)}
}

func refusalHint(message string) string {
	switch {
	case strings.Contains(message, "quota"):
		return "Free or raise the namespace's quota, or change the Pod's resources to fit it."
	case strings.Contains(message, "serviceaccount"):
		return "Create the ServiceAccount, or correct serviceAccountName."
	}
	return "Change the Pod template so that admission accepts it."
}

// ExplainSidecars describes a Pod that only sidecars keep alive after work has ended.
func ExplainSidecars(pod Pod, work Container, sidecars []string) Explanation {
	names, keep := strings.Join(sidecars, ", "), "sidecar %s keeps"
	if len(sidecars) > 1 {
		keep = "sidecars %s keep"
	}
	sentence := fmt.Sprintf("container %s exited with code %d, but "+keep+" the Pod alive", work.Name, work.ExitCode, names)
	return Explanation{event.Cause{
		Reason: string(SidecarRunning), Pod: pod.Name, Container: work.Name, Node: pod.Node,
		ExitCode: new(work.ExitCode), Signal: signals[work.ExitCode-exitBySignal], Sidecars: sidecars, Message: sentence,
		Hint: "Make " + names + " a native sidecar: an init container with restartPolicy Always, which stops when the work ends.",
	}, sentence}
}
