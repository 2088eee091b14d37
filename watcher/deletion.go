package watcher

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

const (
	// A deletion that takes this long is explained, and looked into again at this interval.
	dragsAfter = 2 * time.Second
	// Looking for the Pods that hold a Job up takes a request, so it is done for a few Jobs only.
	maxPodSearches = 5
)

// deletionWait follows Jobs until each is gone. The rules will not do: they forget a finished Job, and so miss its deletion in a gap.
type deletionWait struct {
	*choice
	namespace string
	changed   func(JobState)
	allGone   func()
	failure   string

	mu   sync.Mutex
	left map[types.UID]*batchv1.Job
	told map[types.UID]string
}

// awaitDeletion returns when the jobs, which are as of version, are gone by UID. Then their names are free.
func (w *watch) awaitDeletion(ctx context.Context, namespace string, jobs []*batchv1.Job, version string, changed func(JobState)) error {
	if err := w.checkJobsIn(ctx, namespace); err != nil {
		return readJobs.explain(err, namespace)
	}
	waiting, allGone := context.WithCancel(ctx)
	defer allGone()
	d := &deletionWait{
		choice: newChoice(w, nil, jobs, nil), namespace: namespace, changed: changed, allGone: allGone,
		left: map[types.UID]*batchv1.Job{}, told: map[types.UID]string{},
	}
	for _, job := range jobs {
		d.left[job.UID] = job
	}
	for _, job := range jobs {
		d.Changed(k8swatch.Added, job)
	}
	var running sync.WaitGroup
	running.Go(func() { feed.Run(waiting, d.cluster.jobs(namespace), version, d) })
	for feed.Sleep(waiting, dragsAfter) {
		d.explain(waiting)
	}
	if running.Wait(); len(d.left) > 0 {
		return ctx.Err()
	}
	return nil
}

func (d *deletionWait) Changed(change k8swatch.EventType, job *batchv1.Job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.left[job.UID] == nil:
	case change == k8swatch.Deleted:
		d.gone(job)
	default:
		if d.left[job.UID] = job; d.told[job.UID] == "" {
			d.changed(stateOf(job, whatHolds(job), false))
		}
	}
}

func (d *deletionWait) Listed(_ context.Context, pages iter.Seq2[feed.Page[*batchv1.Job], error]) (string, error) {
	listed := map[types.UID]bool{}
	version, err := eachPage(pages, func(job *batchv1.Job) (*batchv1.Job, bool) { return job.DeepCopy(), true }, func(jobs []*batchv1.Job) {
		for _, job := range jobs {
			listed[job.UID] = true
			d.Changed(k8swatch.Modified, job)
		}
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	for uid, job := range d.left {
		if err == nil && !listed[uid] {
			d.gone(job)
		}
	}
	return version, err
}

// gone is called with the lock held.
func (d *deletionWait) gone(job *batchv1.Job) {
	state := stateOf(job, "", false)
	state.Event = new(detect.Deletion(d.config.Cluster, detect.Trim(job, nil), time.Now()))
	d.changed(state)
	if delete(d.left, job.UID); len(d.left) == 0 {
		d.allGone()
	}
}

func (d *deletionWait) Resuming(string) {}
func (d *deletionWait) Current(bool)    {}

func (d *deletionWait) Health(err error) { d.failure = d.logHealth(d.namespace, d.failure, err) }

func stateOf(job *batchv1.Job, doing string, notable bool) JobState {
	return JobState{Namespace: job.Namespace, Name: job.Name, UID: string(job.UID), Doing: doing, Notable: notable}
}

func whatHolds(job *batchv1.Job) string {
	switch {
	case job.DeletionTimestamp == nil:
		return "no one has deleted it yet"
	case len(job.Finalizers) == 0:
		return "being deleted"
	}
	return "held by " + finalizers(job)
}

func finalizers(object metav1.Object) string {
	if names := object.GetFinalizers(); len(names) > 1 {
		return "the finalizers " + strings.Join(names, ", ")
	}
	return "the finalizer " + strings.Join(object.GetFinalizers(), "")
}

// explain says what holds each Job that is left, unless that has been said.
func (d *deletionWait) explain(ctx context.Context) {
	d.mu.Lock()
	left := slices.SortedFunc(maps.Values(d.left), func(a, b *batchv1.Job) int { return strings.Compare(a.Name, b.Name) })
	d.mu.Unlock()
	for i, job := range left {
		holds := whatHolds(job)
		if i < maxPodSearches && job.DeletionTimestamp != nil && slices.Contains(job.Finalizers, metav1.FinalizerDeleteDependents) {
			holds += d.lingeringPod(ctx, job)
		}
		d.mu.Lock()
		if d.left[job.UID] != nil && d.told[job.UID] != holds && ctx.Err() == nil {
			d.told[job.UID] = holds
			d.changed(stateOf(job, holds, true))
		}
		d.mu.Unlock()
	}
}

// lingeringPod names a Pod that a foreground deletion waits for. It is empty if the Pods cannot be read.
func (d *deletionWait) lingeringPod(ctx context.Context, job *batchv1.Job) string {
	for page := range d.cluster.pods(job.Namespace).Pages(ctx) {
		for _, pod := range page.Items {
			if !metav1.IsControlledBy(pod, job) {
				continue
			}
			pod.Finalizers = slices.DeleteFunc(pod.Finalizers, func(f string) bool { return f == batchv1.JobTrackingFinalizer })
			if len(pod.Finalizers) > 0 {
				return fmt.Sprintf(", which waits for Pod %s, held by %s", pod.Name, finalizers(pod))
			}
			return fmt.Sprintf(", which waits for Pod %s to stop", pod.Name)
		}
	}
	return ""
}
