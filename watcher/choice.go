package watcher

import (
	"context"
	"encoding/json"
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

// newChoice starts with jobs, and is ready for those that will be made from manifests.
func newChoice(all *watch, namespaces []string, jobs []*batchv1.Job, manifests []Manifest) *choice {
	c := &choice{watch: new(*all), uids: map[types.UID]bool{}}
	c.scope, _ = detect.NewScope(namespaces, nil, "")
	var owners []metav1.OwnerReference
	for _, job := range jobs {
		c.uids[job.UID], owners = true, append(owners, job.OwnerReferences...)
	}
	for _, manifest := range manifests {
		var object metav1.PartialObjectMetadata
		_ = json.Unmarshal(manifest.JSON, &object) // the server has accepted it
		owners = append(owners, object.OwnerReferences...)
	}
	if len(owners) == 0 {
		c.warnings.suppress(readCronJobs.resource)
	}
	c.cluster.jobs = func(namespace string) feed.Source[*batchv1.Job] {
		source := all.cluster.jobs(namespace)
		if len(jobs) == 1 {
			source = source.Where(nameIs(jobs[0].Name))
		}
		return cutShort(source, c.isEmpty).Only(func(job *batchv1.Job) bool { return c.has(job.UID) })
	}
	c.cluster.cronJobs = func(namespace string) feed.Source[*batchv1.CronJob] {
		return cutShort(all.cluster.cronJobs(namespace), func() bool { return len(owners) == 0 }).Only(func(cronJob *batchv1.CronJob) bool {
			return slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == cronJob.UID })
		})
	}
	c.cluster.pods = func(namespace string) feed.Source[*corev1.Pod] {
		return cutShort(all.cluster.pods(namespace).Labelled(podSelector(jobs)), c.isEmpty).Only(c.keepsPod)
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
	if len(uids) == 0 || len(uids) > maxSelectedUIDs || slices.Contains(uids, "") || slices.ContainsFunc(jobs, detect.IsForeign) {
		return ""
	}
	return batchv1.ControllerUidLabel + " in (" + strings.Join(uids, ",") + ")"
}

// cutShort spares the server a list of which only the version is of use.
func cutShort[O metav1.Object](source feed.Source[O], wantsNothing func() bool) feed.Source[O] {
	list := source.List
	source.List = func(ctx context.Context, opts metav1.ListOptions) (feed.Page[O], error) {
		if !wantsNothing() {
			return list(ctx, opts)
		}
		opts.Limit = 1
		page, err := list(ctx, opts)
		page.Continue = ""
		return page, err
	}
	return source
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
