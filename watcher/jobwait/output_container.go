package jobwait

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/podlog"
)

const (
	maxOutputLineBytes = 256 << 10
	reopenPause        = time.Second
	// This many failures in a row may pass. After one more, a log is warned of, and a previous run's is skipped.
	maxOutputFailures = 3
)

// containerLog is one container, over all its restarts.
type containerLog struct {
	podlog.Source
	// runs holds its newest status that the reader has not taken.
	runs  chan containerRun
	since time.Time
	// failures counts the reads in a row that got no stream, and previousFailures those that the previous run delayed.
	failures, previousFailures int

	isOpening atomic.Bool
	fault     atomic.Pointer[error] // of the last read, until the node answers again
}

type containerRun struct {
	mayRestart     bool
	isRunning      bool
	isLastToFollow bool
}

func newContainerLog(source podlog.Source) *containerLog {
	c := &containerLog{Source: source, runs: make(chan containerRun, 1)}
	c.Open = func(ctx context.Context, namespace, pod string, opts *corev1.PodLogOptions) (io.ReadCloser, error) {
		c.isOpening.Store(true)
		defer c.isOpening.Store(false)
		body, err := source.Open(ctx, namespace, pod, opts)
		if err == nil {
			c.fault.Store(nil)
		}
		return body, err
	}
	return c
}

// stream reads again after each change and each break. Timestamps keep a line from being printed twice.
func (o *output) stream(c *containerLog) {
	defer func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.open--
		chans.Notify(o.progressed)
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
		since, fault := c.since, c.fault.Load()
		err := o.read(c, run)
		if fault != nil && isMissing(err) && c.since.Equal(since) { // it went before another try could bring it
			o.warnOfUnread(c, *fault)
		}
		o.noteOutcome(c, err)
		isUnreadable := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
		isReadToEnd := run.isLastToFollow && err == nil
		if isUnreadable || isReadToEnd {
			return
		}
		again = nil
		if err != nil || run.isRunning {
			again = time.After(reopenPause)
		}
	}
}

func (o *output) noteOutcome(c *containerLog, err error) {
	explained := kube.ReadLogs.Explain(err, c.Namespace)
	if apierrors.IsForbidden(err) {
		o.Warnings.Once(kube.ReadLogs.Resource, "cannot read the Job's output", "err", explained)
	}
	if !o.isFault(err) {
		c.failures, c.previousFailures = 0, 0
		c.fault.Store(nil)
		return
	}
	c.fault.Store(&explained)
	if errors.Is(err, podlog.ErrBroken) { // proxies cut long streams, and the next one goes on from there
		c.failures = 0
		return
	}
	c.failures++
	if c.failures > maxOutputFailures {
		o.warnOfUnread(c, explained)
	}
}

// isMissing is true for a log that is not there, not yet or no longer.
func isMissing(err error) bool {
	return errors.Is(err, podlog.ErrNoLog) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)
}

// isFault is true if another try may help.
func (o *output) isFault(err error) bool {
	return err != nil && o.ctx.Err() == nil && !isMissing(err) && !apierrors.IsForbidden(err)
}

// read prints the container's new lines. A later run's would hide an earlier run's, so the previous run comes first.
func (o *output) read(c *containerLog, run containerRun) error {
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
		if err != nil {
			return err
		}
		// It may have restarted between the two requests. From its first line on, a stream stays with one run.
		if isFirst {
			if err := o.readPrevious(c, run); err != nil {
				return err
			}
			isFirst, printedUntil, c.previousFailures = false, c.since, 0
		}
		if line.At.After(printedUntil) {
			o.printLine(c, line)
		}
	}
	return nil
}

// readPrevious returns an error only while another try is worth the present run's wait.
func (o *output) readPrevious(c *containerLog, run containerRun) error {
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
		case c.previousFailures < maxOutputFailures:
			c.previousFailures++
			chans.Notify(o.progressed) // or these tries would use up the present run's time after the verdict
			return err
		default:
			o.Warnings.Once("previous run", "cannot read the previous run's output, if there was one", "pod", c.Pod, "container", c.Container, "err", err)
		}
	}
	return nil
}

func (o *output) printLine(c *containerLog, line podlog.Line) {
	if line.At.After(c.since) { // stdout and stderr are stamped apart, so times may step back
		c.since = line.At
	}
	if line.Cut {
		line.Text += "…"
	}
	o.printing.Add(1)
	for part := range strings.SplitSeq(event.PlainText(line.Text), "\n") {
		o.print(c.Pod, c.Container, part)
	}
	o.printing.Add(-1)
	chans.Notify(o.progressed)
}
