package cluster

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/jobherald/jobherald/test/internal/streams"
)

// ExitCodes is the Pod annotation that tells the stand-in for the kubelet how Pods end: one word for
// each attempt, or for each index of an Indexed Job. The last word repeats, and Runs never ends.
// A word may also name a recorded stream, and the Pod then gets that stream's last status.
const (
	ExitCodes = "test.jobherald/exit-codes"
	Runs      = "runs"
)

// TerminationMessage is the Pod annotation that holds what its container writes to its termination log.
const TerminationMessage = "test.jobherald/termination-message"

// RunningStream is a recorded one whose Pod is left running.
const RunningStream = "overdue"

const killedExitCode = 137

// kubelet runs no container. It writes the Pod statuses that the real Job controller acts on,
// and takes each from a recording of a real kubelet.
type kubelet struct {
	cluster  *Cluster
	attempts map[string]int // by Job UID
	started  map[types.UID]bool
}

func (c *Cluster) startKubelet(ctx context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	k := &kubelet{c, map[string]int{}, map[types.UID]bool{}}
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
	case len(pod.Status.ContainerStatuses) == 0:
		k.start(ctx, pod)
	}
}

func (k *kubelet) start(ctx context.Context, pod *corev1.Pod) {
	if k.started[pod.UID] { // the informer may be behind
		return
	}
	k.started[pod.UID] = true
	word := k.nextWord(pod)
	code, err := strconv.ParseInt(word, 10, 32)
	if err != nil && word != Runs && word != "" {
		_ = k.cluster.ReplayPod(ctx, pod, word)
		return
	}
	if k.cluster.ReplayPod(ctx, pod, RunningStream) == nil && err == nil {
		_ = k.cluster.EndPod(ctx, pod, int32(code))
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
	stream := "succeeds"
	if exitCode != 0 {
		stream = "fails"
	}
	status, err := streams.LastPodStatus(stream, time.Now())
	if err != nil {
		return err
	}
	status.ContainerStatuses[0].State.Terminated.ExitCode = exitCode
	status.ContainerStatuses[0].State.Terminated.Message = pod.Annotations[TerminationMessage]
	return c.updatePod(ctx, pod, status)
}

// ReplayPod gives the Pod the last status of a recorded stream. Its containers must have the same names.
func (c *Cluster) ReplayPod(ctx context.Context, pod *corev1.Pod, stream string) error {
	status, err := streams.LastPodStatus(stream, time.Now())
	if err != nil {
		return err
	}
	return c.updatePod(ctx, pod, status)
}

func (c *Cluster) updatePod(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	pods := c.CoreV1().Pods(pod.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err == nil {
			current.Status.Phase, current.Status.ContainerStatuses = status.Phase, status.ContainerStatuses
			_, err = pods.UpdateStatus(ctx, current, metav1.UpdateOptions{})
		}
		return err
	})
}
