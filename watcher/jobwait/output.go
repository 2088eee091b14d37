package jobwait

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/watcher/internal/podlog"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

const (
	maxOutputStreams = 50
	// After the verdicts, the streams are given up once none has moved for this long.
	outputIdleTimeout = 3 * time.Second
)

// output streams what the containers of some Pods print.
type output struct {
	*tracker.Env
	ctx      context.Context
	print    func(pod, container, line string)
	streams  *semaphore.Weighted
	printing atomic.Int64

	mu         sync.Mutex
	containers map[[2]string]*containerLog // by Pod UID and name
	open       int
	progressed chan struct{}
}

func newOutput(ctx context.Context, env *tracker.Env, printLine func(pod, container, line string)) *output {
	return &output{
		Env: env, ctx: ctx, print: printLine, streams: semaphore.NewWeighted(maxOutputStreams),
		containers: map[[2]string]*containerLog{}, progressed: make(chan struct{}, 1),
	}
}

// follow starts or updates the streams of a Pod's containers, and does not wait.
func (o *output) follow(pod *corev1.Pod) {
	o.mu.Lock()
	defer o.mu.Unlock()
	hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.State.Waiting != nil && status.LastTerminationState.Terminated == nil {
			continue
		}
		key := [2]string{string(pod.UID), status.Name}
		c := o.containers[key]
		if c == nil {
			c = newContainerLog(podlog.Source{Open: o.Cluster.Logs, Namespace: pod.Namespace, Pod: pod.Name, Container: status.Name})
			o.containers[key] = c
			o.open++
			go o.stream(c)
		}
		chans.SendLatest(c.runs, containerRun{pod.Spec.RestartPolicy != corev1.RestartPolicyNever || status.RestartCount > 0, status.State.Running != nil, hasEnded})
	}
}

// finish waits for the last lines. Once watching is closed, the Pods have been listed.
// Unless willEnd, some container may go on printing for ever.
func (o *output) finish(watching <-chan struct{}, willEnd bool) {
	if o.print == nil {
		return
	}
	select {
	case <-watching:
	case <-o.ctx.Done():
	}
	var enough <-chan time.Time
	if !willEnd {
		enough = time.After(outputIdleTimeout)
	}
	for {
		o.mu.Lock()
		open := o.open
		o.mu.Unlock()
		if open == 0 {
			return
		}
		select {
		case <-o.progressed:
		case <-enough:
			o.giveUp()
			return
		case <-time.After(outputIdleTimeout):
			if o.printing.Load() == 0 { // a slow reader of the output is worth the wait
				o.giveUp()
				return
			}
		case <-o.ctx.Done():
			return
		}
	}
}

// giveUp warns of a log that is left unread.
func (o *output) giveUp() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.containers {
		if fault := c.fault.Load(); fault != nil {
			o.warnOfUnread(c, *fault)
		} else if c.isOpening.Load() {
			o.warnOfUnread(c, errors.New("the node has not answered"))
		}
	}
}

func (o *output) warnOfUnread(c *containerLog, err error) {
	o.Warnings.Once("unread output", "cannot read the Job's output", "pod", c.Pod, "container", c.Container, "err", err)
}
