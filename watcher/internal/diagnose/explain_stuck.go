package diagnose

import (
	"cmp"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// ExplainWaiting puts what pod waits for into words. For PodCreation, there is no Pod.
func ExplainWaiting(t *state.Waiting, pod state.Pod) Explanation {
	cause := event.Cause{
		Reason: cmp.Or(t.Reason, string(t.Obstacle)), Pod: pod.Name, Container: t.Container, Init: t.Init, Node: pod.Node, Message: t.Message,
	}
	var sentence string
	switch name := containerName(t.Container, t.Init); t.Obstacle {
	case state.ImagePull:
		sentence, cause.Hint = name+" cannot pull image "+t.Image, "Check the image's name and tag, and the Pod's imagePullSecrets."
	case state.ContainerConfig:
		sentence, cause.Hint = name+" cannot be created", "Create the Secret or ConfigMap that it needs, or correct the container's settings."
	case state.Unschedulable:
		sentence, cause.Hint = "Pod "+pod.Name+" cannot be scheduled", schedulingHint(t.Message)
	case state.PodCreation:
		sentence, cause.Hint = "its Pods cannot be created", refusalHint(t.Message)
	case state.Terminating:
		sentence, cause.Hint = "Pod "+pod.Name+" was deleted, but does not stop", "Check its node. If that is gone for good, delete the Pod with --force."
	default:
		cause.MemoryLimit = t.MemoryLimit
		sentence, cause.Hint = explainUnstarted(cause, name)
	}
	return Explanation{cause, withDetail(sentence, t.Message)}
}

func explainUnstarted(cause event.Cause, name string) (sentence, hint string) {
	sentence = "Pod " + cause.Pod + " does not start"
	switch cause.Reason {
	case reasonProbeFailed:
		return "the startup probe of " + name + " does not pass, so the work cannot begin", event.ReadTheLog + name + ", and check what its startupProbe asks for."
	case reasonOOMKilled:
		sentence, hint = explainOutOfMemory(&state.Failure{Cause: cause}, name)
		return sentence + ", and the kubelet neither restarts it nor fails the Pod", hint
	case warningPostStart:
		return sentence, hookHint
	case warningDevices:
		return sentence, "Check the driver of the Pod's ResourceClaims on its node."
	}
	return sentence, "Check its volumes, the node's network and its sidecars, or whether its image is still being pulled."
}

// ExplainInitContainer describes a Pod whose init container does not end. That is the Job's own, or else was injected.
func ExplainInitContainer(pod state.Pod, isOwn bool) Explanation {
	name := containerName(pod.Busy.Container, true)
	cause := event.Cause{
		Reason: string(state.InitContainer), Pod: pod.Name, Container: pod.Busy.Container, Init: true, Node: pod.Node,
		Hint: event.ReadTheLog + name + ": it may wait for a server that it cannot reach or log in to.",
	}
	if !isOwn {
		return Explanation{cause, name + ", which was injected into the Pod, does not end"}
	}
	cause.Hint += " If it needs this long, give the Job a jobherald/expected-duration."
	return Explanation{cause, name + " does not end"}
}

// schedulingHint does not go by the word "claims" alone: the scheduler says "no new claims to deallocate" of any Pod that does not fit.
func schedulingHint(message string) string {
	has := func(phrase string) bool { return strings.Contains(strings.ToLower(message), phrase) }
	switch {
	case has("allocate all claims"), has("resourceclaim"), has("device class"):
		return "Check that the Pod's ResourceClaims exist, and that a driver offers free devices of their DeviceClass."
	case has("persistentvolumeclaim"), has("persistent volumes to bind"):
		return "Check that the Pod's PersistentVolumeClaims exist, and that their StorageClass can provide volumes."
	case has(notLookedAt):
		return "Check that this scheduler is running, or correct schedulerName."
	}
	return "Lower its requests, loosen where it may run, or add a node that fits."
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

// ExplainPartialStart adds to the explanation of why a Pod is missing that the Job's other Pods may be waiting for it.
func ExplainPartialStart(missing Explanation) Explanation {
	missing.Sentence = "its indexes are meant to run together, but " + strings.Replace(missing.Sentence, "its Pods", "some Pods", 1)
	missing.Cause.Hint += " If the indexes may take turns, set parallelism below completions."
	return missing
}

// ExplainCrashLoop describes attempts that keep failing, by the last of them.
func ExplainCrashLoop(attempts int32, last Explanation) Explanation {
	last.Sentence = fmt.Sprintf("%d attempts in a row have failed; in the last, %s", attempts, last.Sentence)
	return last
}

// ExplainUncounted describes a Job that its controller does not finish, by its failure or else by its last Pod. Either may be nil.
func ExplainUncounted(pod *state.EndedPod, failure *Explanation) Explanation {
	outcome := Explanation{Cause: event.Cause{Reason: string(state.PodNotCounted)}}
	switch {
	case failure != nil:
		outcome = *failure
	case pod != nil && pod.Succeeded:
		outcome.Sentence, outcome.Cause.Pod, outcome.Cause.Node = "Pod "+pod.Name+" succeeded", pod.Name, pod.Node
	case pod != nil:
		outcome.Sentence, outcome.Cause.Pod, outcome.Cause.Node = "Pod "+pod.Name+" failed", pod.Name, pod.Node
	}
	outcome.Sentence = strings.TrimSuffix("its Pods have ended, but the Job controller cannot finish it; "+outcome.Sentence, "; ")
	outcome.Cause.Hint = "Check that kube-controller-manager runs, and that no admission rule refuses its updates to Pods and Jobs: " +
		"it must take the finalizer " + batchv1.JobTrackingFinalizer + " off each Pod."
	return outcome
}

// ExplainSidecars describes a Pod that only sidecars keep alive after work has ended.
func ExplainSidecars(pod state.Pod, work state.Container, sidecars []string) Explanation {
	sentence := fmt.Sprintf("container %s exited with code %d, but %s the Pod alive", work.Name, work.ExitCode, keep("sidecar", sidecars))
	names := strings.Join(sidecars, ", ")
	if len(sidecars) > 1 {
		names = "each of " + names
	}
	hint := "Make " + names + " a native sidecar: an init container with restartPolicy Always, which stops when the work ends."
	return explainKeptAlive(pod, work, sidecars, sentence, hint)
}

// ExplainDoomedPod describes a Pod in which a container has failed for good, while others run that may or may not be sidecars.
func ExplainDoomedPod(pod state.Pod, failed state.Container, running []string) Explanation {
	sentence := fmt.Sprintf("container %s exited with code %d, so the Pod can only fail, but %s it alive", failed.Name, failed.ExitCode, keep("container", running))
	hint := event.ReadTheLog + "container " + failed.Name + ", and make each container that only helps a native sidecar: an init container with restartPolicy Always."
	return explainKeptAlive(pod, failed, running, sentence, hint)
}

func keep(noun string, names []string) string {
	if len(names) == 1 {
		return noun + " " + names[0] + " keeps"
	}
	return noun + "s " + strings.Join(names, ", ") + " keep"
}

func explainKeptAlive(pod state.Pod, ended state.Container, running []string, sentence, hint string) Explanation {
	return Explanation{event.Cause{
		Reason: string(state.SidecarRunning), Pod: pod.Name, Container: ended.Name, Node: pod.Node,
		ExitCode: new(ended.ExitCode), Signal: signals[ended.ExitCode-exitBySignal], Sidecars: running, Message: sentence, Hint: hint,
	}, sentence}
}
