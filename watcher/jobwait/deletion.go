package jobwait

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

const (
	// A deletion that takes this long is explained, and looked into again at this interval.
	slowDeletionAfter = 2 * time.Second
	// Looking for the Pods that hold a Job up takes a request, so it is done for a few Jobs only.
	maxPodSearches = 5
)

// deletionWait follows Jobs until each is gone. The rules will not do: they forget a finished Job, and so miss its deletion in a gap.
type deletionWait struct {
	*tracker.Selection
	described *config.Workload
	namespace string
	changed   func(JobState)
	allGone   func()
	failure   string

	mu        sync.Mutex
	left      map[types.UID]metav1.Object
	explained map[types.UID]string
}

// awaitDeletions returns when the runs are gone by UID. Then their names are free.
func awaitDeletions(ctx context.Context, env *tracker.Env, namespace string, all []found, changed func(JobState)) error {
	var inTurn sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range all {
		if len(f.runs) > 0 {
			group.Go(func() error {
				return awaitDeletion(ctx, env, namespace, f, func(status JobState) {
					inTurn.Lock()
					defer inTurn.Unlock()
					changed(status)
				})
			})
		}
	}
	return group.Wait()
}

func awaitDeletion(ctx context.Context, env *tracker.Env, namespace string, f found, changed func(JobState)) error {
	if err := env.Cluster.CheckRunsIn(ctx, f.described, namespace); err != nil {
		return kube.Read(f.Type).Explain(err, namespace)
	}
	jobs := f.runs
	waiting, allGone := context.WithCancel(ctx)
	defer allGone()
	d := &deletionWait{
		Selection: tracker.NewSelection(env, nil, jobs, nil), described: f.described, namespace: namespace, changed: changed, allGone: allGone,
		left: map[types.UID]metav1.Object{}, explained: map[types.UID]string{},
	}
	for _, job := range jobs {
		d.left[job.GetUID()] = job
	}
	for _, job := range jobs {
		d.Changed(k8swatch.Added, job)
	}
	var running sync.WaitGroup
	running.Go(func() { feed.Run(waiting, d.Cluster.Runs(f.described, namespace), f.version, d) })
	for clock.Sleep(waiting, slowDeletionAfter) {
		d.explain(waiting)
	}
	running.Wait()
	if len(d.left) > 0 {
		return ctx.Err()
	}
	return nil
}

func (d *deletionWait) Changed(change k8swatch.EventType, job metav1.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.left[job.GetUID()] == nil:
	case change == k8swatch.Deleted:
		d.gone(job)
	default:
		d.left[job.GetUID()] = job
		if d.explained[job.GetUID()] == "" {
			d.changed(stateOf(d.Env, job, whyNotDeleted(job), false))
		}
	}
}

func (d *deletionWait) Listed(_ context.Context, pages feed.Pages[metav1.Object]) (string, error) {
	listed := map[types.UID]bool{}
	version, err := feed.EachPage(pages, func(job metav1.Object) (metav1.Object, bool) { return kube.Detached(job), true }, func(jobs []metav1.Object) {
		for _, job := range jobs {
			listed[job.GetUID()] = true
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

// gone needs the lock.
func (d *deletionWait) gone(job metav1.Object) {
	status := stateOf(d.Env, job, "", false)
	status.Event = new(evaluator.Deletion(d.Config.Cluster, d.Trim(job), time.Now()))
	d.changed(status)
	delete(d.left, job.GetUID())
	if len(d.left) == 0 {
		d.allGone()
	}
}

func (d *deletionWait) Resuming(string) {}
func (d *deletionWait) Current(bool)    {}

func (d *deletionWait) Health(err error) {
	d.failure = d.LogHealth(d.described, d.namespace, d.failure, err)
}

func stateOf(env *tracker.Env, job metav1.Object, doing string, notable bool) JobState {
	return JobState{Type: env.DescriptionOf(job).Type(), Namespace: job.GetNamespace(), Name: job.GetName(), UID: string(job.GetUID()), Doing: doing, Notable: notable}
}

func whyNotDeleted(job metav1.Object) string {
	switch {
	case job.GetDeletionTimestamp() == nil:
		return "no one has deleted it yet"
	case len(job.GetFinalizers()) == 0:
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

// explain says what holds each Job that is left, unless it has already.
func (d *deletionWait) explain(ctx context.Context) {
	d.mu.Lock()
	left := slices.SortedFunc(maps.Values(d.left), func(a, b metav1.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	d.mu.Unlock()
	for i, job := range left {
		reason := whyNotDeleted(job)
		if i < maxPodSearches && job.GetDeletionTimestamp() != nil && slices.Contains(job.GetFinalizers(), metav1.FinalizerDeleteDependents) {
			reason += d.blockingPod(ctx, job)
		}
		d.mu.Lock()
		if d.left[job.GetUID()] != nil && d.explained[job.GetUID()] != reason && ctx.Err() == nil {
			d.explained[job.GetUID()] = reason
			d.changed(stateOf(d.Env, job, reason, true))
		}
		d.mu.Unlock()
	}
}

// blockingPod names a Pod that a foreground deletion waits for. It is empty if the Pods cannot be read.
func (d *deletionWait) blockingPod(ctx context.Context, job metav1.Object) string {
	var pod *corev1.Pod
	pods := d.Cluster.Pods(job.GetNamespace()).Only(func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, job) })
	_ = pods.Read(ctx, func(pages feed.Pages[*corev1.Pod]) error {
		for page := range pages {
			if len(page.Items) > 0 {
				pod = page.Items[0]
				break
			}
		}
		return nil
	})
	if pod == nil {
		return ""
	}
	pod.Finalizers = slices.DeleteFunc(pod.Finalizers, func(f string) bool { return f == batchv1.JobTrackingFinalizer })
	if len(pod.Finalizers) > 0 {
		return fmt.Sprintf(", which waits for Pod %s, held by %s", pod.Name, finalizers(pod))
	}
	return fmt.Sprintf(", which waits for Pod %s to stop", pod.Name)
}
