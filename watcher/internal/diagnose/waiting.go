package diagnose

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const notLookedAt = " has not looked at it"

var waitingObstacles = map[string]state.Obstacle{
	"ErrImagePull": state.ImagePull, "ImagePullBackOff": state.ImagePull, "InvalidImageName": state.ImagePull, "ErrImageNeverPull": state.ImagePull,
	"ImageInspectError": state.ImagePull, "RegistryUnavailable": state.ImagePull, "SignatureValidationFailed": state.ImagePull,
	"CreateContainerConfigError": state.ContainerConfig, "CreateContainerError": state.ContainerConfig,
}

func waitingOf(in *corev1.Pod, busy state.Activity) *state.Waiting {
	if in.DeletionTimestamp != nil {
		return &state.Waiting{Obstacle: state.Terminating, Since: TimeOf(in.DeletionTimestamp), Reason: string(state.Terminating)}
	}
	for c := range containersOf(in) {
		if waiting := c.State.Waiting; waiting != nil && waitingObstacles[waiting.Reason] != "" {
			return &state.Waiting{
				Obstacle: waitingObstacles[waiting.Reason], Since: lastChange(in), Reason: waiting.Reason, Message: message(waiting.Message),
				Container: c.Name, Init: c.init, Image: scrub.Name(c.spec.Image),
			}
		}
	}
	switch {
	case busy.Container != "" || len(in.Spec.SchedulingGates) > 0:
		return nil
	case in.Spec.NodeName == "" && len(in.Status.ContainerStatuses) == 0:
		return unscheduled(in)
	}
	return uncreated(in)
}

func unscheduled(in *corev1.Pod) *state.Waiting {
	waiting := &state.Waiting{Obstacle: state.Unschedulable, Since: lastChange(in)}
	switch c := conditionOf(in, corev1.PodScheduled); {
	case c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated:
		waiting.Since = cmp.Or(TimeOf(&c.LastTransitionTime), waiting.Since)
		waiting.Reason, waiting.Message = cmp.Or(scrub.Name(c.Reason), string(state.Unschedulable)), message(c.Message)
	case len(in.Spec.ResourceClaims) > 0:
		waiting.Message = "the scheduler " + scrub.Name(in.Spec.SchedulerName) + notLookedAt + ", which it does only once its ResourceClaims exist"
	default:
		waiting.Message = "the scheduler " + scrub.Name(in.Spec.SchedulerName) + notLookedAt
	}
	return waiting
}

// uncreated returns nil for a Pod whose containers have all run: its last phase is on the way.
func uncreated(in *corev1.Pod) *state.Waiting {
	waiting := &state.Waiting{Obstacle: state.ContainerCreating, Since: lastChange(in)}
	if len(in.Status.ContainerStatuses) == 0 {
		return waiting
	}
	for c := range containersOf(in) {
		// A native sidecar that never comes up keeps the work from starting.
		isUnstartedSidecar := c.isNativeSidecar() && in.Status.Phase == corev1.PodPending && (c.Started == nil || !*c.Started)
		last := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		awaitsStart := isUnstartedSidecar || c.State.Waiting != nil && !c.isNativeSidecar()
		hasEndedInit := c.isRegularInit() && c.State.Terminated != nil
		isInFirstRun := last == nil && c.State.Running != nil
		switch {
		case hasEndedInit && hidesOutOfMemory(last):
			// The kubelet takes this for a failure and stops the Pod, but goes by the exit code for the Pod's phase.
			waiting.Reason, waiting.MemoryLimit = reasonOOMKilled, c.memoryLimit()
		case !awaitsStart:
			continue
		case isInFirstRun && c.spec.StartupProbe != nil:
			waiting.Reason, waiting.Since = reasonProbeFailed, latest(waiting.Since, TimeOf(&c.State.Running.StartedAt))
		case last != nil && couldGiveUp(c.spec.StartupProbe, last):
			waiting.Reason = reasonProbeFailed
		case last != nil:
			waiting.Reason, waiting.Message = "CrashLoopBackOff", "the sidecar "+c.Name+" keeps exiting"
		}
		waiting.Container, waiting.Init = c.Name, c.init
		return waiting
	}
	return nil
}

// IsCertain reports whether the Pod's status alone says why it does not start, whatever Events it has had.
func IsCertain(t *state.Waiting) bool {
	return t.Reason == reasonProbeFailed || t.Reason == reasonOOMKilled
}
