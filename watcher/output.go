package watcher

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/watcher/internal/podlog"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

const (
	maxOutputStreams   = 50
	maxOutputLineBytes = 256 << 10
	// After the verdicts, the streams are given up once none has moved for this long.
	outputPatience = 3 * time.Second
	// The present run's output waits through this many failures to read the previous run's.
	maxPreviousFailures = 3
)

// output streams what the containers of some Pods print.
type output struct {
	*watch
	ctx      context.Context
	print    func(pod, container, line string)
	streams  *semaphore.Weighted
	printing atomic.Int64

	mu         sync.Mutex
	containers map[[2]string]*followed // by Pod UID and name
	open       int
	moved      chan struct{}
}

// followed is one container, over all its restarts.
type followed struct {
	podlog.Source
	// runs holds its newest status that the reader has not taken.
	runs  chan containerRun
	since time.Time
	// failures counts the reads that have failed in a row.
	failures int
}

type containerRun struct {
	mayRestart     bool
	isRunning      bool
	isLastToFollow bool
}

func newOutput(ctx context.Context, w *watch, printLine func(pod, container, line string)) *output {
	return &output{
		watch: w, ctx: ctx, print: printLine, streams: semaphore.NewWeighted(maxOutputStreams),
		containers: map[[2]string]*followed{}, moved: make(chan struct{}, 1),
	}
}

// follow takes a look at a Pod, and does not wait.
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
			c = &followed{Source: podlog.Source{Open: o.cluster.logs, Namespace: pod.Namespace, Pod: pod.Name, Container: status.Name}, runs: make(chan containerRun, 1)}
			o.containers[key] = c
			o.open++
			go o.stream(c)
		}
		offer(c.runs, containerRun{pod.Spec.RestartPolicy != corev1.RestartPolicyNever || status.RestartCount > 0, status.State.Running != nil, hasEnded})
	}
}

// stream reads again after each change and each break. Timestamps keep a line from being printed twice.
func (o *output) stream(c *followed) {
	defer func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.open--
		nudge(o.moved)
	}()
	var run containerRun
	var again <-chan time.Time
	for {
		select {
		case run = <-c.runs:
		case <-again:
		case <-o.ctx.Done():
			return
		}
		err := o.read(c, run)
		if c.failures++; !o.isFault(err) {
			c.failures = 0
		}
		if apierrors.IsForbidden(err) || c.failures > 1 || c.failures > 0 && run.isLastToFollow {
			o.warnings.once(readLogs.resource, "cannot read the Job's output", "err", readLogs.explain(err, c.Namespace))
		}
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || run.isLastToFollow && err == nil {
			return
		}
		if again = nil; err != nil || run.isRunning {
			again = time.After(firstStreamPause)
		}
	}
}

// isFault is false for a log that is not there, not yet or no longer, or that is not ours to read.
func (o *output) isFault(err error) bool {
	return err != nil && o.ctx.Err() == nil && !errors.Is(err, podlog.ErrNoLog) &&
		!apierrors.IsBadRequest(err) && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)
}

// read prints the container's new lines. A later run's would hide an earlier run's, so the previous run comes first.
func (o *output) read(c *followed, run containerRun) error {
	if err := o.streams.Acquire(o.ctx, 1); err != nil {
		return err
	}
	defer o.streams.Release(1)
	if err := o.readPrevious(c, run); err != nil {
		return err
	}
	isFirst := true
	var printedUntil time.Time
	for line, err := range c.Follow(o.ctx, c.since, 0, maxOutputLineBytes) {
		// It may have restarted between the two requests. From its first line on, a stream stays with one run.
		if err == nil && isFirst {
			err = o.readPrevious(c, run)
			isFirst, printedUntil = false, c.since
		}
		if err != nil {
			return err
		}
		if line.At.After(printedUntil) {
			o.printLine(c, line)
		}
	}
	return nil
}

// readPrevious returns an error only while another try is worth the present run's wait.
func (o *output) readPrevious(c *followed, run containerRun) error {
	if !run.mayRestart {
		return nil
	}
	previous := c.Source
	previous.Previous = true
	for line, err := range previous.Follow(o.ctx, c.since, 0, maxOutputLineBytes) {
		switch {
		case err == nil:
			o.printLine(c, line)
		case !o.isFault(err):
		case c.failures < maxPreviousFailures && !run.isLastToFollow:
			return err
		default:
			o.warnings.once("previous run", "cannot read the previous run's output, if there was one", "pod", c.Pod, "container", c.Container, "err", err)
		}
	}
	return nil
}

func (o *output) printLine(c *followed, line podlog.Line) {
	if line.At.After(c.since) { // stdout and stderr are stamped apart, so times may step back
		c.since = line.At
	}
	if line.Cut {
		line.Text += "…"
	}
	o.printing.Add(1)
	for part := range strings.SplitSeq(scrub.Plain(line.Text), "\n") {
		o.print(c.Pod, c.Container, part)
	}
	o.printing.Add(-1)
	nudge(o.moved)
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
		enough = time.After(outputPatience)
	}
	for {
		o.mu.Lock()
		open := o.open
		o.mu.Unlock()
		if open == 0 {
			return
		}
		select {
		case <-o.moved:
		case <-enough:
			return
		case <-time.After(outputPatience):
			if o.printing.Load() == 0 { // a slow reader of the output is worth the wait
				return
			}
		case <-o.ctx.Done():
			return
		}
	}
}
