package diagnose

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

// Obstacle is why a Job cannot move, as an event's reason spells it.
type Obstacle string

// The obstacles. A Pod alone shows all but PodCreation and SidecarRunning.
const (
	ImagePull         Obstacle = "ImagePull"
	ContainerConfig   Obstacle = "ContainerConfig"
	Unschedulable     Obstacle = "Unschedulable"
	PodCreation       Obstacle = "PodCreation"
	ContainerCreating Obstacle = "ContainerCreating"
	SidecarRunning    Obstacle = "SidecarRunning"
	Terminating       Obstacle = "Terminating"
)

// Trouble is what a Pod is waiting for. Most is over in a moment.
type Trouble struct {
	Obstacle Obstacle `json:"obstacle"`
	// Since comes from the Pod, so that every replica has the same. It may be earlier than the truth.
	Since time.Time `json:"since"`
	// NoticedAt is when the watcher saw it begin, and zero if it did not.
	NoticedAt time.Time `json:"noticedAt,omitzero"`
	// Reason is Kubernetes's word for the error, and empty if it has reported none.
	Reason    string `json:"reason,omitempty"`
	Message   string `json:"message,omitempty"`
	Container string `json:"container,omitempty"`
	Init      bool   `json:"init,omitempty"`
	Image     string `json:"image,omitempty"`
}

var waitingObstacles = map[string]Obstacle{
	"ErrImagePull": ImagePull, "ImagePullBackOff": ImagePull, "InvalidImageName": ImagePull, "ErrImageNeverPull": ImagePull,
	"ImageInspectError": ImagePull, "RegistryUnavailable": ImagePull, "SignatureValidationFailed": ImagePull,
	"CreateContainerConfigError": ContainerConfig, "CreateContainerError": ContainerConfig,
}

func troubleOf(in *corev1.Pod, busy Activity) *Trouble {
	if in.DeletionTimestamp != nil {
		return &Trouble{Obstacle: Terminating, Since: TimeOf(in.DeletionTimestamp), Reason: string(Terminating)}
	}
	for c := range containersOf(in) {
		if waiting := c.State.Waiting; waiting != nil && waitingObstacles[waiting.Reason] != "" {
			return &Trouble{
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

func unscheduled(in *corev1.Pod) *Trouble {
	trouble := &Trouble{Obstacle: Unschedulable, Since: lastChange(in)}
	if c := conditionOf(in, corev1.PodScheduled); c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
		trouble.Since = cmp.Or(TimeOf(&c.LastTransitionTime), trouble.Since)
		trouble.Reason, trouble.Message = cmp.Or(scrub.Name(c.Reason), string(Unschedulable)), message(c.Message)
	} else {
		trouble.Message = "the scheduler " + scrub.Name(in.Spec.SchedulerName) + " has not looked at it"
	}
	return trouble
}

// uncreated returns nil for a Pod whose containers have all run: its last phase is on the way.
func uncreated(in *corev1.Pod) *Trouble {
	trouble := &Trouble{Obstacle: ContainerCreating, Since: lastChange(in)}
	if len(in.Status.ContainerStatuses) == 0 {
		return trouble
	}
	for c := range containersOf(in) {
		// A native sidecar that never comes up keeps the work from starting.
		if c.State.Waiting != nil && !c.isNativeSidecar() || c.isNativeSidecar() && in.Status.Phase == corev1.PodPending && (c.Started == nil || !*c.Started) {
			trouble.Container, trouble.Init = c.Name, c.init
			if last := c.LastTerminationState.Terminated; last != nil || c.State.Terminated != nil {
				trouble.Reason, trouble.Message = "CrashLoopBackOff", "the sidecar "+c.Name+" keeps exiting"
			}
			return trouble
		}
	}
	return nil
}
