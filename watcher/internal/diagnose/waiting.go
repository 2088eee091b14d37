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

func troubleOf(in *corev1.Pod, busy state.Activity) *state.Trouble {
	if in.DeletionTimestamp != nil {
		return &state.Trouble{Obstacle: state.Terminating, Since: TimeOf(in.DeletionTimestamp), Reason: string(state.Terminating)}
	}
	for c := range containersOf(in) {
		if waiting := c.State.Waiting; waiting != nil && waitingObstacles[waiting.Reason] != "" {
			return &state.Trouble{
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

func unscheduled(in *corev1.Pod) *state.Trouble {
	trouble := &state.Trouble{Obstacle: state.Unschedulable, Since: lastChange(in)}
	switch c := conditionOf(in, corev1.PodScheduled); {
	case c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated:
		trouble.Since = cmp.Or(TimeOf(&c.LastTransitionTime), trouble.Since)
		trouble.Reason, trouble.Message = cmp.Or(scrub.Name(c.Reason), string(state.Unschedulable)), message(c.Message)
	case len(in.Spec.ResourceClaims) > 0:
		trouble.Message = "the scheduler " + scrub.Name(in.Spec.SchedulerName) + notLookedAt + ", which it does only once its ResourceClaims exist"
	default:
		trouble.Message = "the scheduler " + scrub.Name(in.Spec.SchedulerName) + notLookedAt
	}
	return trouble
}

// uncreated returns nil for a Pod whose containers have all run: its last phase is on the way.
func uncreated(in *corev1.Pod) *state.Trouble {
	trouble := &state.Trouble{Obstacle: state.ContainerCreating, Since: lastChange(in)}
	if len(in.Status.ContainerStatuses) == 0 {
		return trouble
	}
	for c := range containersOf(in) {
		// A native sidecar that never comes up keeps the work from starting.
		isUnstartedSidecar := c.isNativeSidecar() && in.Status.Phase == corev1.PodPending && (c.Started == nil || !*c.Started)
		last := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case c.isRegularInit() && c.State.Terminated != nil && hidesOutOfMemory(last):
			// The kubelet takes this for a failure and stops the Pod, but goes by the exit code for the Pod's phase.
			trouble.Reason, trouble.MemoryLimit = reasonOOMKilled, c.memoryLimit()
		case !isUnstartedSidecar && (c.State.Waiting == nil || c.isNativeSidecar()):
			continue
		case last == nil && c.State.Running != nil && c.spec.StartupProbe != nil:
			trouble.Reason, trouble.Since = reasonProbeFailed, latest(trouble.Since, TimeOf(&c.State.Running.StartedAt))
		case last != nil && couldGiveUp(c.spec.StartupProbe, last):
			trouble.Reason = reasonProbeFailed
		case last != nil:
			trouble.Reason, trouble.Message = "CrashLoopBackOff", "the sidecar "+c.Name+" keeps exiting"
		}
		trouble.Container, trouble.Init = c.Name, c.init
		return trouble
	}
	return nil
}

// IsCertain reports whether the Pod's status alone says why it does not start, whatever Events it has had.
func IsCertain(t *state.Trouble) bool {
	return t.Reason == reasonProbeFailed || t.Reason == reasonOOMKilled
}
