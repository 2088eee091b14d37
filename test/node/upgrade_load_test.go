//go:build node && upgrade

package node

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	jobsPerSecond = 10
	// unfinishedJobs are under way at each handover.
	unfinishedJobs = 50
	// pageEvery stays well within PagerDuty's rate limit.
	pageEvery = 30
)

// load adds Jobs whose status the test writes to those with real containers, which are too slow alone.
// Half have a TTL of 0, and a third fail.
type load struct {
	*release
	real   *endingJobs
	cancel context.CancelFunc
	writer errgroup.Group
	ended  atomic.Int64
	// paged names the Jobs that have failed with someone on call. Read it after stop.
	paged []string

	mu       sync.Mutex
	verdicts map[string]event.Type
}

func (l *load) begin() {
	var ctx context.Context
	ctx, l.cancel = context.WithCancel(l.ctx)
	l.real = l.startJobs()
	l.writer.Go(func() error { return l.write(ctx) })
}

func (l *load) write(ctx context.Context) error {
	var started []*batchv1.Job
	for pace, next := time.Tick(time.Second/jobsPerSecond), 0; ctx.Err() == nil || next < len(started); <-pace {
		if ctx.Err() == nil {
			job, err := l.startNumber(len(started))
			if err != nil {
				return err
			}
			started = append(started, job)
		}
		if ctx.Err() != nil || len(started)-next > unfinishedJobs {
			if err := l.end(started[next], []event.Type{event.JobFailed, event.JobSucceeded, event.JobSucceeded}[next%3]); err != nil {
				return err
			}
			next++
			l.ended.Add(1)
		}
	}
	return nil
}

func (l *load) startNumber(i int) (*batchv1.Job, error) {
	name := fmt.Sprintf("load-%04d", i)
	var options []jobs.Option
	if i%4 < 2 {
		options = append(options, jobs.TTLZero)
	}
	if i%pageEvery == 0 {
		options, l.paged = append(options, onCall), append(l.paged, name)
	}
	return l.start(name, options...)
}

func (l *load) start(name string, options ...jobs.Option) (*batchv1.Job, error) {
	client := shared.BatchV1().Jobs(l.workload)
	job, err := client.Create(l.ctx, jobs.Foreign(l.workload, name, append(options, jobs.Labelled("release", l.namespace))...), metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	jobs.StartedNow()(job)
	return client.UpdateStatus(l.ctx, job, metav1.UpdateOptions{})
}

func (l *load) end(job *batchv1.Job, verdict event.Type) error {
	l.expect(job, verdict)
	if verdict == event.JobFailed {
		jobs.FailedNow()(job)
	} else {
		jobs.SucceededNow()(job)
	}
	_, err := shared.BatchV1().Jobs(l.workload).UpdateStatus(l.ctx, job, metav1.UpdateOptions{})
	return err
}

func (l *load) expect(job *batchv1.Job, verdict event.Type) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.verdicts[string(job.UID)] = verdict
}

// awaitMore lets Jobs of both sorts end, and some of them page.
func (l *load) awaitMore() {
	l.Helper()
	want := l.ended.Load() + 3*pageEvery
	l.real.awaitMore()
	l.until("more Jobs to end", func() error { return await.That(l.ended.Load() >= want, "%d have", l.ended.Load()) })
}

// stop lets the last Jobs end.
func (l *load) stop() {
	l.Helper()
	l.cancel()
	l.must(l.writer.Wait())
	maps.Copy(l.verdicts, l.real.stop())
}
