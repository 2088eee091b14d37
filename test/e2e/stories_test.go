package e2e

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

// stories maps a Job's name to its events in order, such as "started failed deleted".
type stories map[string]string

const markerPrefix = "marker-"

func storiesOf(events []event.Event) stories {
	told := stories{}
	for _, e := range events {
		// Whether a count of completions is seen before the verdict depends on how the Job controller batches its writes.
		if name := path.Base(e.Subject); !strings.HasPrefix(name, markerPrefix) && e.Type != event.JobProgress {
			told[name] = strings.TrimSpace(told[name] + " " + path.Ext(string(e.Type))[1:])
		}
	}
	return told
}

// awaitStories waits until at least as many events as want holds have arrived.
func (e *env) awaitStories(r *receiver.Receiver, want stories) {
	e.Helper()
	e.until("events", func() error {
		got := storiesOf(r.Events())
		for name, story := range want {
			if len(strings.Fields(got[name])) < len(strings.Fields(story)) {
				return fmt.Errorf("-want +got:\n%s", cmp.Diff(want, got))
			}
		}
		return nil
	})
}

// settle proves that nothing more is on its way to the hook: a watch keeps order, so once a
// new Job's verdict has arrived and the queue is empty, all earlier changes have been handled.
func (e *env) settle(d *daemon.Daemon, namespace string, options ...jobs.Option) {
	e.Helper()
	name := markerPrefix + strings.ToLower(rand.Text())
	e.create(jobs.Foreign(namespace, name, options...), succeeded())
	e.must(d.Until(e.ctx, "the marker", func() error {
		arrived := slices.ContainsFunc(e.hook.Events(), func(got event.Event) bool { return path.Base(got.Subject) == name && got.Type.IsVerdict() })
		return await.That(arrived, "it has not arrived")
	}))
	e.awaitMetric(d, `jobherald_queue_depth{sink="hook"}`, 0)
}

// expect checks that the hook gets these events, and no others.
func (e *env) expect(d *daemon.Daemon, want stories, markerOptions ...jobs.Option) {
	e.Helper()
	e.awaitStories(e.hook, want)
	e.settle(d, e.namespace, markerOptions...)
	e.wantStories(e.hook.Events(), want)
}

func (e *env) wantStories(events []event.Event, want stories) {
	e.Helper()
	if diff := cmp.Diff(want, storiesOf(events)); diff != "" {
		e.Fatalf("events (-want +got):\n%s", diff)
	}
}

func (e *env) verdictOf(job *batchv1.Job) event.Event {
	e.Helper()
	for _, got := range e.hook.Events() {
		if got.Type.IsVerdict() && got.Data.Job.UID == string(job.UID) {
			return got
		}
	}
	e.Fatalf("%s has no verdict", job.Name)
	return event.Event{}
}

func wantEqual[T comparable](e *env, what string, got, want T) {
	e.Helper()
	if got != want {
		e.Errorf("%s is %v, want %v", what, got, want)
	}
}
