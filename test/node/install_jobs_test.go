//go:build node

package node

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

// jobsAtOnce is enough for some Job to end in nearly every second.
const jobsAtOnce = 5

func (r *release) createJob(name, script string, options ...jobs.Option) (*batchv1.Job, error) {
	job := jobs.Real(r.workload, name, "", append(options, jobs.Labelled("release", r.namespace))...)
	job.Spec.Template.Spec.Containers = []corev1.Container{shell("main", script)}
	return shared.BatchV1().Jobs(r.workload).Create(r.ctx, job, metav1.CreateOptions{})
}

// endingJobs keeps Jobs with a TTL of 0 ending: when one is gone, the next begins.
type endingJobs struct {
	release *release
	ended   atomic.Int64
	cancel  context.CancelFunc
	workers errgroup.Group
	// verdicts has the right one by UID, for each worker.
	verdicts [jobsAtOnce]map[string]event.Type
}

func (r *release) startJobs() *endingJobs {
	ctx, cancel := context.WithCancel(r.ctx)
	s := &endingJobs{release: r, cancel: cancel}
	for worker := range jobsAtOnce {
		s.verdicts[worker] = map[string]event.Type{}
		s.workers.Go(func() error {
			for i := 0; ctx.Err() == nil; i++ {
				if err := s.runOne(worker, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return s
}

func (s *endingJobs) runOne(worker, i int) error {
	r, exitCode := s.release, (worker+i)%2
	job, err := r.createJob(fmt.Sprintf("job-%d-%d", worker, i), fmt.Sprint("exit ", exitCode), jobs.TTLZero)
	if err != nil {
		return err
	}
	s.verdicts[worker][string(job.UID)] = []event.Type{event.JobSucceeded, event.JobFailed}[exitCode]
	defer s.ended.Add(1)
	return await.Until(r.ctx, job.Name+" to go", func() error {
		_, err := shared.BatchV1().Jobs(r.workload).Get(r.ctx, job.Name, metav1.GetOptions{})
		return await.That(apierrors.IsNotFound(err), "it is there (%v)", err)
	})
}

func (s *endingJobs) awaitMore() {
	s.release.Helper()
	want := s.ended.Load() + jobsAtOnce
	s.release.until("more Jobs to end", func() error { return await.That(s.ended.Load() >= want, "%d have", s.ended.Load()) })
}

// stop lets the last Jobs end, and returns the right verdict for each UID.
func (s *endingJobs) stop() map[string]event.Type {
	s.release.Helper()
	s.cancel()
	s.release.must(s.workers.Wait())
	all := map[string]event.Type{}
	for _, some := range s.verdicts {
		maps.Copy(all, some)
	}
	return all
}

// awaitVerdicts wants each Job's start and right verdict at both sinks, and no other verdict.
func (r *release) awaitVerdicts(want map[string]event.Type) {
	r.Helper()
	r.until("the webhook", func() error { return r.checkVerdicts(want, r.hook.Events()) })
	r.until("the stream", func() error {
		messages, err := r.bus.Read(r.ctx)
		if err != nil {
			return err
		}
		var events []event.Event
		for _, message := range messages {
			events = append(events, message.Event)
		}
		return r.checkVerdicts(want, events)
	})
	r.Logf("both sinks have the verdicts of all %d Jobs", len(want))
}

func (r *release) checkVerdicts(want map[string]event.Type, events []event.Event) error {
	started, ended := map[string]bool{}, map[string]bool{}
	for _, e := range events {
		switch e.Type {
		case event.JobStarted:
			started[e.Data.Job.UID] = true
		case event.JobSucceeded, event.JobFailed, event.JobAborted, event.JobLost:
			ended[e.Data.Job.UID] = true
			if e.Type != want[e.Data.Job.UID] {
				r.Fatalf("%s got %s, want %q", e.Subject, e.Type, want[e.Data.Job.UID])
			}
		}
	}
	return await.That(len(started) == len(want) && len(ended) == len(want), "of %d Jobs, %d started and %d ended", len(want), len(started), len(ended))
}
