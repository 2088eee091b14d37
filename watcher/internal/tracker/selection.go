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

// Selection is an Env that sees only some runs, known by their UIDs, with their children, Pods and schedules.
type Selection struct {
	*Env
	// OnPod, if set, is shown each of their Pods.
	OnPod func(*corev1.Pod)

	mu   sync.Mutex
	uids map[types.UID]bool
	// above leads from a PodKey to its run's UID, and from that to its owner's. unshown has the Pods that lead to no selected run yet.
	above   map[string]string
	unshown map[types.UID]unshownPod
	// admit is nil unless the selection is open.
	admit func(metav1.Object) bool
}

// NewSelection starts with runs. The owners are those of the Jobs that will be added later.
func NewSelection(all *Env, namespaces []string, runs []metav1.Object, owners []metav1.OwnerReference) *Selection {
	s := &Selection{Env: new(*all), uids: map[types.UID]bool{}}
	s.ReportsAll = true
	s.Scope, _ = state.NewScope(namespaces, nil, "", all.Config.Watch.Workloads...)
	for _, run := range runs {
		s.uids[run.GetUID()], owners = true, append(owners, run.GetOwnerReferences()...)
	}
	if len(owners) == 0 {
		s.Warnings.Suppress(kube.ReadCronJobs.Resource)
	}
	s.Cluster.CronJobs = func(namespace string) feed.Source[*batchv1.CronJob] {
		return skipListIf(all.Cluster.CronJobs(namespace), func() bool { return len(owners) == 0 }).Only(func(cronJob *batchv1.CronJob) bool {
			return slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == cronJob.UID })
		})
	}
	if len(all.Config.Watch.Workloads) > 0 {
		s.narrowToFamilies(all, runs)
		return s
	}
	s.Cluster.Jobs = func(namespace string) feed.Source[*batchv1.Job] {
		source := all.Cluster.Jobs(namespace)
		if len(runs) == 1 {
			source = source.Where(kube.NameIs(runs[0].GetName()))
		}
		return skipListIf(source, s.isEmpty).Only(func(job *batchv1.Job) bool { return s.has(job.UID) })
	}
	s.Cluster.Pods = func(namespace string) feed.Source[*corev1.Pod] {
		return skipListIf(all.Cluster.Pods(namespace).Labelled(podSelector(runs)), s.isEmpty).Only(s.keepsPod)
	}
	return s
}

// podSelector spares the server a list of other Pods, where the Jobs' Pods have the usual label.
func podSelector(runs []metav1.Object) string {
	var uids []string
	for _, run := range runs {
		job, isJob := run.(*batchv1.Job)
		if !isJob || workload.IsForeign(job) || job.Spec.Template.Labels[batchv1.ControllerUidLabel] == "" {
			return ""
		}
		uids = append(uids, job.Spec.Template.Labels[batchv1.ControllerUidLabel])
	}
	if len(uids) == 0 || len(uids) > maxSelectedUIDs {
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

// Add selects the run that create makes. It blocks the feeds meanwhile, because they may see the new run before its UID is known.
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
