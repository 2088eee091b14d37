package tracker

import (
	"context"
	"slices"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// maxSelectedUIDs keeps the selector for the selected Jobs' Pods within what a URL can hold.
const maxSelectedUIDs = 100

// Selection is an Env that sees only some Jobs, known by their UIDs, with their Pods and CronJobs.
type Selection struct {
	*Env
	// OnPod, if set, is shown each of their Pods.
	OnPod func(*corev1.Pod)

	mu   sync.Mutex
	uids map[types.UID]bool
}

// NewSelection starts with jobs. The owners are those of the Jobs that will be added later.
func NewSelection(all *Env, namespaces []string, jobs []*batchv1.Job, owners []metav1.OwnerReference) *Selection {
	s := &Selection{Env: new(*all), uids: map[types.UID]bool{}}
	s.ReportsAll = true
	s.Scope, _ = state.NewScope(namespaces, nil, "")
	for _, job := range jobs {
		s.uids[job.UID], owners = true, append(owners, job.OwnerReferences...)
	}
	if len(owners) == 0 {
		s.Warnings.Suppress(kube.ReadCronJobs.Resource)
	}
	s.Cluster.Jobs = func(namespace string) feed.Source[*batchv1.Job] {
		source := all.Cluster.Jobs(namespace)
		if len(jobs) == 1 {
			source = source.Where(kube.NameIs(jobs[0].Name))
		}
		return skipListIf(source, s.isEmpty).Only(func(job *batchv1.Job) bool { return s.has(job.UID) })
	}
	s.Cluster.CronJobs = func(namespace string) feed.Source[*batchv1.CronJob] {
		return skipListIf(all.Cluster.CronJobs(namespace), func() bool { return len(owners) == 0 }).Only(func(cronJob *batchv1.CronJob) bool {
			return slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == cronJob.UID })
		})
	}
	s.Cluster.Pods = func(namespace string) feed.Source[*corev1.Pod] {
		return skipListIf(all.Cluster.Pods(namespace).Labelled(podSelector(jobs)), s.isEmpty).Only(s.keepsPod)
	}
	return s
}

// podSelector spares the server a list of other Pods, where the Jobs' Pods have the usual label.
func podSelector(jobs []*batchv1.Job) string {
	var uids []string
	for _, job := range jobs {
		uids = append(uids, job.Spec.Template.Labels[batchv1.ControllerUidLabel])
	}
	fitsURL := len(uids) > 0 && len(uids) <= maxSelectedUIDs
	mayLackLabel := slices.Contains(uids, "") || slices.ContainsFunc(jobs, workload.IsForeign)
	if !fitsURL || mayLackLabel {
		return ""
	}
	return batchv1.ControllerUidLabel + " in (" + strings.Join(uids, ",") + ")"
}

// skipListIf lists just one object while none is wanted, because only the version of the list is of use then.
func skipListIf[O metav1.Object](source feed.Source[O], wantsNothing func() bool) feed.Source[O] {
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

func (s *Selection) keepsPod(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	isSelected := owner != nil && s.has(owner.UID)
	if isSelected && s.OnPod != nil {
		s.OnPod(pod)
	}
	return isSelected
}

func (s *Selection) has(uid types.UID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.uids[uid]
}

func (s *Selection) isEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.uids) == 0
}

// Add selects the Job that create makes. It blocks the feeds meanwhile, because they may see the new Job before its UID is known.
func (s *Selection) Add(create func() (types.UID, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	uid, err := create()
	if err == nil {
		s.uids[uid] = true
	}
	return err
}

// NewTracker returns one that reports on the selected Jobs, whenever they finished and whatever their annotations say.
func (s *Selection) NewTracker(ctx context.Context, accept func(event.Notice)) *Tracker {
	return s.Env.NewTracker(ctx, state.State{}, accept)
}
