package cluster

import (
	"context"
	"strconv"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
)

// ExitCodes is the Pod annotation that tells the stand-in for the kubelet how Pods end: one word for
// each attempt, or for each index of an Indexed Job. The last word repeats, and Runs never ends.
const (
	ExitCodes = "test.jobherald/exit-codes"
	Runs      = "runs"
)

const killedExitCode = 137

// kubelet runs no container. It writes the Pod statuses that the real Job controller acts on.
type kubelet struct {
	cluster  *Cluster
	attempts map[string]int // by Job UID
}

func (c *Cluster) startKubelet(ctx context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	k := &kubelet{c, map[string]int{}}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { k.sync(ctx, object) },
			UpdateFunc: func(_, object any) { k.sync(ctx, object) },
		},
	})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	c.stopKubelet = func() { cancel(); running.Wait() }
	return nil
}

// sync leaves errors alone: they come from Pods that are gone, and any other shows as a Job that never ends.
func (k *kubelet) sync(ctx context.Context, object any) {
	pod, isPod := object.(*corev1.Pod)
	switch {
	case !isPod, pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
	case pod.DeletionTimestamp != nil:
		_ = k.cluster.EndPod(ctx, pod, killedExitCode)
	case pod.Status.Phase == corev1.PodPending && k.start(ctx, pod):
		if code, err := strconv.ParseInt(k.nextWord(pod), 10, 32); err == nil {
			_ = k.cluster.EndPod(ctx, pod, int32(code))
		}
	}
}

func (k *kubelet) nextWord(pod *corev1.Pod) string {
	job := pod.Labels[batchv1.ControllerUidLabel]
	position, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	if err != nil {
		position = k.attempts[job]
		k.attempts[job]++
	}
	words := strings.Split(pod.Annotations[ExitCodes], " ")
	return words[min(position, len(words)-1)]
}

// EndPod makes the Pod's container exit.
func (c *Cluster) EndPod(ctx context.Context, pod *corev1.Pod, exitCode int32) error {
	phase, reason := corev1.PodSucceeded, "Completed"
	if exitCode != 0 {
		phase, reason = corev1.PodFailed, "Error"
	}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: exitCode, Reason: reason, FinishedAt: metav1.Now()}}
	return c.updatePod(ctx, pod, func(pod *corev1.Pod) { setStatus(pod, phase, ended) })
}

// start moves a Pod on from Pending, and reports whether it did.
func (k *kubelet) start(ctx context.Context, pod *corev1.Pod) bool {
	wasPending := false
	err := k.cluster.updatePod(ctx, pod, func(pod *corev1.Pod) {
		if wasPending = pod.Status.Phase == corev1.PodPending; wasPending {
			setStatus(pod, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}})
		}
	})
	return err == nil && wasPending
}

func setStatus(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) {
	container := pod.Spec.Containers[0]
	pod.Status.Phase = phase
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, Image: container.Image, State: state}}
}

func (c *Cluster) updatePod(ctx context.Context, pod *corev1.Pod, change func(*corev1.Pod)) error {
	pods := c.CoreV1().Pods(pod.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil {
			change(current)
			_, err = pods.UpdateStatus(ctx, current, metav1.UpdateOptions{})
		}
		return err
	})
}
