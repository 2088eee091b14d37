package watcher

import (
	"context"
	"slices"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// maxSelectedUIDs keeps the selector for the chosen Jobs' Pods within what a URL can hold.
const maxSelectedUIDs = 100

// choice is a watch that sees only some Jobs, known by their UIDs, with their Pods and CronJobs.
type choice struct {
	*watch
	// seePod, if set, is shown each of their Pods.
	seePod func(*corev1.Pod)

	mu   sync.Mutex
	uids map[types.UID]bool
}

// newChoice starts with jobs. If there are none, they are yet to be created.
func newChoice(all *watch, namespaces []string, jobs []*batchv1.Job) *choice {
	c := &choice{watch: new(*all), uids: map[types.UID]bool{}}
	c.scope, _ = detect.NewScope(namespaces, nil, "")
	for _, job := range jobs {
		c.uids[job.UID] = true
		if owner := metav1.GetControllerOfNoCopy(job); owner != nil {
			c.uids[owner.UID] = true
		}
	}
	if len(c.uids) == len(jobs) {
		c.warnings.suppress(readCronJobs.resource) // none of them has an owner
	}
	c.cluster.jobs = func(namespace string) feed.Source[*batchv1.Job] {
		source := all.cluster.jobs(namespace)
		if len(jobs) == 1 {
			source = source.Where(nameIs(jobs[0].Name))
		}
		return onlyChosen(c, source, func(job *batchv1.Job) bool { return c.has(job.UID) })
	}
	c.cluster.cronJobs = func(namespace string) feed.Source[*batchv1.CronJob] {
		return onlyChosen(c, all.cluster.cronJobs(namespace), func(cronJob *batchv1.CronJob) bool { return c.has(cronJob.UID) })
	}
	c.cluster.pods = func(namespace string) feed.Source[*corev1.Pod] {
		return onlyChosen(c, all.cluster.pods(namespace).Labelled(podSelector(jobs)), c.keepsPod)
	}
	return c
}

func nameIs(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

// podSelector spares the server a list of other Pods, where the Jobs' Pods have the usual label.
func podSelector(jobs []*batchv1.Job) string {
	var uids []string
	for _, job := range jobs {
		uids = append(uids, job.Spec.Template.Labels[batchv1.ControllerUidLabel])
	}
	isUnusual := func(job *batchv1.Job) bool {
		return job.Spec.ManagedBy != nil && *job.Spec.ManagedBy != batchv1.JobControllerName
	}
	if len(uids) == 0 || len(uids) > maxSelectedUIDs || slices.Contains(uids, "") || slices.ContainsFunc(jobs, isUnusual) {
		return ""
	}
	return batchv1.ControllerUidLabel + " in (" + strings.Join(uids, ",") + ")"
}

// onlyChosen also cuts a list short while nothing is chosen: then only its version is of use.
func onlyChosen[O metav1.Object](c *choice, source feed.Source[O], keep func(O) bool) feed.Source[O] {
	list := source.List
	source.List = func(ctx context.Context, opts metav1.ListOptions) (feed.Page[O], error) {
		if !c.isEmpty() {
			return list(ctx, opts)
		}
		opts.Limit = 1
		page, err := list(ctx, opts)
		page.Continue = ""
		return page, err
	}
	return source.Only(keep)
}

func (c *choice) keepsPod(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	isChosen := owner != nil && c.has(owner.UID)
	if isChosen && c.seePod != nil {
		c.seePod(pod)
	}
	return isChosen
}

func (c *choice) has(uid types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.uids[uid]
}

func (c *choice) isEmpty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.uids) == 0
}

// add holds the feeds up during create, because they may see the new Job before its UID is known.
func (c *choice) add(create func() (types.UID, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	uid, err := create()
	if err == nil {
		c.uids[uid] = true
	}
	return err
}

func (c *choice) newTracker(ctx context.Context, accept func(Notice)) *tracker {
	t := c.watch.newTracker(ctx, detect.Known{}, accept)
	t.known.Ask()
	return t
}
