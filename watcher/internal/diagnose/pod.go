// Package diagnose reads one Pod: what it is doing, what holds it up, and why it failed.
// It does no I/O and reads no clock. Its structs with JSON tags are part of the saved state's format.
package diagnose

import (
	"cmp"
	"iter"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// Pod is what is kept of a Pod that has not ended.
type Pod struct {
	UID      string `json:"uid"`
	Name     string `json:"name"`
	Node     string `json:"node,omitempty"`
	Restarts int32  `json:"restarts,omitempty"`
	// Stopping means that it is being deleted.
	Stopping bool `json:"stopping,omitempty"`
	// Busy is the container that runs, or waits to be restarted. A native sidecar is never busy.
	Busy    Activity `json:"busy,omitzero"`
	Trouble *Trouble `json:"trouble,omitempty"`
	// Containers is set only while some have ended for good and others have not.
	Containers       []Container `json:"containers,omitempty"`
	DefaultContainer string      `json:"defaultContainer,omitempty"`
}

// IsWorking reports whether the Pod is getting on with its Job, as far as it alone can tell.
func (p *Pod) IsWorking() bool { return p.Busy.Container != "" && p.Trouble == nil && !p.Stopping }

// Activity is what one container is doing.
type Activity struct {
	Container string `json:"container"`
	Init      bool   `json:"init,omitempty"`
	Backoff   bool   `json:"backoff,omitempty"`
}

// Container is one of a Pod's ordinary containers. EndedAt is zero unless it has ended for good.
type Container struct {
	Name     string    `json:"name"`
	EndedAt  time.Time `json:"endedAt,omitzero"`
	ExitCode int32     `json:"exitCode,omitempty"`
}

// Look is one sighting of a Pod. For one that belongs to no Job, only UID and Version are set.
type Look struct {
	Pod
	JobUID, Namespace, Version string
	// Index is the completion index in an Indexed Job.
	Index     string
	CreatedAt time.Time
	// StoppedAt is when its deletion began, and EndedAt when it reached its last phase.
	StoppedAt, EndedAt time.Time
	Succeeded          bool
	Failures           []Failure
}

// Read cuts a Pod down. Without withLogs, it keeps no text that may have come from a log.
func Read(in *corev1.Pod, withLogs bool) Look {
	look := Look{Pod: Pod{UID: string(in.UID)}, Version: in.ResourceVersion}
	owner := metav1.GetControllerOfNoCopy(in)
	if owner == nil || owner.Kind != "Job" || owner.APIVersion != batchv1.SchemeGroupVersion.String() {
		return look
	}
	look.JobUID, look.Namespace, look.Name, look.Node = string(owner.UID), in.Namespace, in.Name, in.Spec.NodeName
	look.Index, look.CreatedAt = scrub.Head(in.Annotations[batchv1.JobCompletionIndexAnnotation], scrub.MaxNameBytes), TimeOf(&in.CreationTimestamp)
	look.DefaultContainer = scrub.Head(in.Annotations[defaultContainerAnnotation], scrub.MaxNameBytes)
	look.Succeeded = in.Status.Phase == corev1.PodSucceeded
	if look.Stopping = in.DeletionTimestamp != nil; look.Stopping {
		// A Pod's deletionTimestamp is the end of its grace period.
		grace := time.Duration(*cmp.Or(in.DeletionGracePeriodSeconds, new(int64))) * time.Second
		look.StoppedAt = TimeOf(&metav1.Time{Time: in.DeletionTimestamp.Add(-grace)})
	}
	for c := range containersOf(in) {
		look.Restarts += c.RestartCount
		if look.Busy.Container == "" && c.isBusy() {
			look.Busy = Activity{c.Name, c.init, c.State.Running == nil}
		}
	}
	if look.Succeeded || in.Status.Phase == corev1.PodFailed {
		look.EndedAt = lastChange(in)
	} else {
		look.Trouble, look.Containers = troubleOf(in, look.Busy), partlyEnded(in)
	}
	look.Failures = failuresOf(in, look, withLogs)
	return look
}

// container is a container's status, with its spec.
type container struct {
	*corev1.ContainerStatus
	spec *corev1.Container
	init bool
	// restartsOnFailure comes from the Pod's policy. A native sidecar restarts whatever that says.
	restartsOnFailure bool
}

func containersOf(in *corev1.Pod) iter.Seq[container] {
	return func(yield func(container) bool) {
		each := func(statuses []corev1.ContainerStatus, specs []corev1.Container, init bool) bool {
			for i := range specs {
				at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == specs[i].Name })
				if at >= 0 && !yield(container{&statuses[at], &specs[i], init, in.Spec.RestartPolicy != corev1.RestartPolicyNever}) {
					return false
				}
			}
			return true
		}
		_ = each(in.Status.InitContainerStatuses, in.Spec.InitContainers, true) && each(in.Status.ContainerStatuses, in.Spec.Containers, false)
	}
}

func (c container) isNativeSidecar() bool {
	return c.init && c.spec.RestartPolicy != nil && *c.spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func (c container) hasEndedForGood() bool {
	ended := c.State.Terminated
	return ended != nil && (ended.ExitCode == 0 || !c.restartsOnFailure)
}

func (c container) isBusy() bool {
	hasRun := c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
	return hasRun && !c.hasEndedForGood() && !c.isNativeSidecar()
}

func partlyEnded(in *corev1.Pod) []Container {
	var all []Container
	ended := 0
	for c := range containersOf(in) {
		switch {
		case c.init:
		case c.hasEndedForGood():
			ended++
			all = append(all, Container{c.Name, cmp.Or(TimeOf(&c.State.Terminated.FinishedAt), lastChange(in)), c.State.Terminated.ExitCode})
		default:
			all = append(all, Container{Name: c.Name})
		}
	}
	if ended == 0 || ended == len(all) {
		return nil
	}
	return all
}

// lastChange is the latest step that the Pod is known to have taken.
func lastChange(in *corev1.Pod) time.Time {
	times := []time.Time{TimeOf(&in.CreationTimestamp), time.Unix(0, 0).UTC()}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.DisruptionTarget} {
		if c := conditionOf(in, kind); c.Status == corev1.ConditionTrue {
			times = append(times, TimeOf(&c.LastTransitionTime))
		}
	}
	for c := range containersOf(in) {
		if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil && !c.isNativeSidecar() {
			times = append(times, TimeOf(&ended.FinishedAt))
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func conditionOf(in *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range in.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// TimeOf treats a year that JSON cannot hold as absent: one such object would block every commit.
func TimeOf(t *metav1.Time) time.Time {
	if t.IsZero() || t.UTC().Year() < 0 || t.UTC().Year() > 9999 {
		return time.Time{}
	}
	return t.UTC()
}

// message bounds what a Pod's status says.
func message(text string) string { return scrub.Head(scrub.Plain(text), scrub.MaxMessageBytes) }
