package watcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

var (
	// ErrNotFound is wrapped by the error for a Job that is not there, or a selector that matches none.
	ErrNotFound = errors.New("not found")
	// ErrNotReported is wrapped by the error for a Job that the config or an annotation silences.
	ErrNotReported = errors.New("no sink gets its events")
)

// Preview returns the events that one Job's present state gives, as if none had been sent. It only reads.
func Preview(ctx context.Context, opts Options, namespace, name string) ([]Notice, error) {
	w, err := newWatch(opts)
	if err != nil {
		return nil, err
	}
	configured := w.scope
	found, _, err := w.findJobs(ctx, namespace, []string{name}, "")
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("job %s/%s: %w", namespace, name, ErrNotFound)
	}
	var notices []Notice
	chosen := newChoice(w, []string{namespace}, found, nil)
	t := chosen.newTracker(ctx, func(n Notice) { notices = append(notices, n) })
	if err := t.glance(ctx, namespace); err != nil {
		return nil, err
	}
	if why := t.known.WhyUnreported(detect.Trim(found[0], nil), configured); why != "" {
		return nil, fmt.Errorf("job %s/%s: %w, because %s", namespace, name, ErrNotReported, why)
	}
	return slices.DeleteFunc(notices, func(n Notice) bool { return n.Event.Data.Job == nil }), nil
}

// glance shows the rules one list of each kind in place of a watch, and runs the timers that are due.
// What it may not list, apart from Jobs, it warns of and does without.
func (t *tracker) glance(ctx context.Context, namespace string) error {
	follow := func(kind detect.Feed) *follower { return newFollower(t, namespace, kind) }
	jobs := t.newJobFeed(namespace)
	if err := listOnce(ctx, t.cluster.cronJobs(namespace), &cronJobFeed{follow(detect.CronJobs)}); err != nil {
		return readCronJobs.explain(err, namespace)
	}
	if _, err := jobs.Listed(ctx, t.cluster.jobs(namespace).Pages(ctx)); err != nil {
		return readJobs.explain(err, namespace)
	}
	jobs.Current(true)
	if err := listOnce(ctx, t.warningsIn(namespace), &warningFeed{follow(detect.Warnings)}); err != nil {
		return readEvents.explain(err, namespace)
	}
	if err := listOnce(ctx, t.cluster.pods(namespace), &podFeed{follow(detect.Pods)}); err != nil {
		return readPods.explain(err, namespace)
	}
	t.logs.wait()
	t.locked(func() { t.publish(t.known.Tick(time.Now().Add(detect.ReleaseDelay))) })
	return nil
}

func listOnce[O metav1.Object](ctx context.Context, source feed.Source[O], handler feed.Handler[O]) error {
	_, err := handler.Listed(ctx, source.Pages(ctx))
	if apierrors.IsForbidden(err) {
		handler.Health(err)
		return nil
	}
	handler.Current(err == nil)
	return err
}

// findJobs returns the Jobs that have one of names, or without names those that match selector, and the version that they are from.
func (w *watch) findJobs(ctx context.Context, namespace string, names []string, selector string) ([]*batchv1.Job, string, error) {
	source := w.cluster.jobs(namespace).Labelled(selector)
	if len(names) == 1 {
		source = source.Where(nameIs(names[0]))
	}
	var found []*batchv1.Job
	version, err := eachPage(source.Pages(ctx),
		func(job *batchv1.Job) (*batchv1.Job, bool) {
			if len(names) > 0 && !slices.Contains(names, job.Name) {
				return nil, false
			}
			return job.DeepCopy(), true // the original would keep its whole page alive
		},
		func(page []*batchv1.Job) { found = append(found, page...) })
	return found, version, readJobs.explain(err, namespace)
}
