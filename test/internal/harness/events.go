package harness

import (
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

// EventsByJob maps a Job's name to its events in order, such as "started failed deleted".
type EventsByJob map[string]string

const markerPrefix = "marker-"

// GroupByJob leaves out job.progress, and the marker Jobs of AwaitDelivered.
func GroupByJob(events []event.Event) EventsByJob {
	byJob := EventsByJob{}
	for _, e := range events {
		// Whether a count of completions is seen before the verdict depends on how the Job controller batches its writes.
		if name := path.Base(e.Subject); !strings.HasPrefix(name, markerPrefix) && e.Type != event.JobProgress {
			byJob[name] = strings.TrimSpace(byJob[name] + " " + path.Ext(string(e.Type))[1:])
		}
	}
	return byJob
}

// AwaitEvents waits until at least as many events as want holds have arrived.
func (e *Env) AwaitEvents(r *receiver.Receiver, want EventsByJob) {
	e.Helper()
	e.Until("events", func() error {
		got := GroupByJob(r.Events())
		for name, types := range want {
			if len(strings.Fields(got[name])) < len(strings.Fields(types)) {
				return fmt.Errorf("-want +got:\n%s", cmp.Diff(want, got))
			}
		}
		return nil
	})
}

// AwaitDelivered proves that nothing more is on its way to the hook: a watch keeps order, so once a
// new Job's verdict has arrived and the queue is empty, all earlier changes have been handled.
func (e *Env) AwaitDelivered(d *daemon.Daemon, namespace string, options ...jobs.Option) {
	e.Helper()
	name := markerPrefix + strings.ToLower(rand.Text())
	e.Create(jobs.Foreign(namespace, name, options...), jobs.SucceededNow())
	e.Must(d.Until(e.Context(), "the marker", func() error {
		arrived := slices.ContainsFunc(e.Hook.Events(), func(got event.Event) bool { return path.Base(got.Subject) == name && got.Type.IsVerdict() })
		return await.That(arrived, "it has not arrived")
	}))
	e.AwaitMetric(d, `jobherald_queue_depth{sink="hook"}`, 0)
}

// Expect checks that the hook gets these events, and no others.
func (e *Env) Expect(d *daemon.Daemon, want EventsByJob, markerOptions ...jobs.Option) {
	e.Helper()
	e.AwaitEvents(e.Hook, want)
	e.AwaitDelivered(d, e.Namespace, markerOptions...)
	e.WantEvents(e.Hook.Events(), want)
}

// WantEvents ends the test unless events are just those in want.
func (e *Env) WantEvents(events []event.Event, want EventsByJob) {
	e.Helper()
	if diff := cmp.Diff(want, GroupByJob(events)); diff != "" {
		e.Fatalf("events (-want +got):\n%s", diff)
	}
}

// VerdictOf returns the verdict that the hook has got for the Job.
func (e *Env) VerdictOf(job *batchv1.Job) event.Event {
	e.Helper()
	for _, got := range e.Hook.Events() {
		if got.Type.IsVerdict() && got.Data.Job.UID == string(job.UID) {
			return got
		}
	}
	e.Fatalf("%s has no verdict", job.Name)
	return event.Event{}
}

// WantEqual fails the test unless got equals want.
func WantEqual[T comparable](e *Env, what string, got, want T) {
	e.Helper()
	if got != want {
		e.Errorf("%s is %v, want %v", what, got, want)
	}
}

// CauseOf returns the cause in the Job's verdict.
func (e *Env) CauseOf(job *batchv1.Job) event.Cause {
	e.Helper()
	cause := e.VerdictOf(job).Data.Cause
	if cause == nil {
		e.Fatalf("%s has no cause", job.Name)
	}
	return *cause
}

// AwaitCronJobEvent returns the first event of a type about a CronJob or its runs.
func (e *Env) AwaitCronJobEvent(cronJob *batchv1.CronJob, eventType event.Type) (found event.Event) {
	e.Helper()
	e.Until(eventType.Short()+" of "+cronJob.Name, func() error {
		events := e.Hook.Events()
		at := slices.IndexFunc(events, func(got event.Event) bool {
			return got.Type == eventType && got.Data.CronJob != nil && got.Data.CronJob.UID == string(cronJob.UID)
		})
		if at >= 0 {
			found = events[at]
		}
		return await.That(at >= 0, "got %v", GroupByJob(events))
	})
	return found
}
