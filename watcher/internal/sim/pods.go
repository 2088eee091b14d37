package sim

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// PodChange edits a Pod.
type PodChange func(*corev1.Pod)

// OfIndex gives the Pod a completion index.
func OfIndex(index int) PodChange {
	return func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, fmt.Sprint(index))
	}
}

// SendPod changes the Pod, and shows it as its watch would.
func (l *Leader) SendPod(kind watch.EventType, pod *corev1.Pod, changes ...PodChange) {
	for _, apply := range changes {
		apply(pod)
	}
	pod.ResourceVersion = l.NextVersion()
	l.Collect(l.ObservePod("", kind, workload.NewPodReader(&l.Settings).Read(pod), l.Now))
}

// NewPod creates a Pod of the Job.
func (l *Leader) NewPod(job *batchv1.Job, changes ...PodChange) *corev1.Pod {
	name := job.Name + "-" + l.NextVersion()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: job.Namespace, Name: name, UID: types.UID(name), CreationTimestamp: l.Stamp(),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))},
		},
		Spec: *job.Spec.Template.Spec.DeepCopy(), Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	l.SendPod(watch.Added, pod, changes...)
	return pod
}

// In gives a container a state, and the Pod the phase that follows.
func In(container string, state corev1.ContainerState) PodChange {
	return func(pod *corev1.Pod) {
		if !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container }) {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: container})
		}
		statuses := slices.DeleteFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == container })
		statuses = append(statuses, corev1.ContainerStatus{Name: container, State: state})
		pod.Spec.NodeName, pod.Status.ContainerStatuses = "node", statuses
		pod.Status.Phase = corev1.PodSucceeded
		for _, c := range pod.Status.ContainerStatuses {
			if c.State.Terminated == nil {
				pod.Status.Phase = corev1.PodRunning
				return
			} else if c.State.Terminated.ExitCode != 0 {
				pod.Status.Phase = corev1.PodFailed
			}
		}
	}
}

// Runs has a container run.
func Runs(container string) PodChange {
	return In(container, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
}

// Waits has the container main wait.
func Waits(reason string) PodChange {
	return In("main", corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}})
}

// Exits has a container exit now.
func (l *Leader) Exits(container string, code int32) PodChange {
	return l.ExitsWith(container, code, "")
}

// ExitsWith has a container exit now, with a termination message.
func (l *Leader) ExitsWith(container string, code int32, message string) PodChange {
	return In(container, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message, FinishedAt: l.Stamp()}})
}

// Unschedulable has the scheduler turn the Pod down.
func Unschedulable(reason string) PodChange {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: pod.CreationTimestamp},
		}
	}
}
