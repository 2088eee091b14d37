package daemon

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
)

func controlledBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, batchv1.SchemeGroupVersion.WithKind(kind))}
}

// runPod makes one attempt, from start to end. Its Pod may go before the Job's status says anything.
func (m *model) runPod(l *modelJob) {
	l.attempts++
	name := fmt.Sprint(l.UID, "-", l.attempts)
	m.deletePod(l)
	l.podGone, l.causeMayBeUnknown = 0, false
	l.pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: l.Namespace, Name: name, UID: types.UID(name), CreationTimestamp: m.serverTime(), OwnerReferences: controlledBy(l.Job, "Job"),
		},
		Spec: corev1.PodSpec{NodeName: "node", RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
	m.changeLog.write(k8swatch.Added, l.pod)

	ended := &corev1.ContainerStateTerminated{FinishedAt: m.serverTime()}
	l.pod.Status.Phase = corev1.PodSucceeded
	if m.random.IntN(3) > 0 {
		l.pod.Status.Phase, ended.ExitCode = corev1.PodFailed, 1+m.random.Int32N(100)
	}
	l.pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: ended}
	l.podEnded = m.changeLog.write(k8swatch.Modified, l.pod)
	if m.random.IntN(3) == 0 {
		m.deletePod(l)
	}
}

func (m *model) deletePod(l *modelJob) {
	if l.pod != nil && l.podGone == 0 {
		l.podGone = m.changeLog.write(k8swatch.Deleted, l.pod)
	}
}

func (l *modelJob) exitCode() int32 {
	return l.pod.Status.ContainerStatuses[0].State.Terminated.ExitCode
}

// checkCause wants a failure to name the last attempt's Pod and exit code.
func (l *modelJob) checkCause(events []event.Event) (problem string) {
	for _, e := range events {
		if e.Type != event.JobFailed || l.causeMayBeUnknown {
			continue
		}
		if cause := e.Data.Cause; cause == nil || cause.Pod != l.pod.Name || cause.ExitCode == nil || *cause.ExitCode != l.exitCode() {
			return fmt.Sprintf("the cause should be code %d in Pod %s: %s", l.exitCode(), l.pod.Name, e.Data.Summary)
		}
	}
	return ""
}
