package watcher

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/watcher/internal/audit"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// Finding is one thing that is wrong with one object.
type Finding struct {
	// Kind is one of FindingKinds.
	Kind string
	// Resource is as kubectl spells it, such as "cronjob".
	Namespace, Resource, Name string
	// Since is when a Job finished or came to count as stuck, and otherwise when the object was created. It is zero for a quota.
	Since time.Time
	// Pods is how many a finished Job keeps, or nil if Pods may not be listed.
	Pods *int
	// Reason is that of job.stuck. Message and Hint are for a person, and may hold text from the cluster.
	Reason, Message, Hint string
	// Fix holds the arguments of the kubectl command that ends the finding.
	Fix []string
}

// FindingKinds lists what Audit can look for.
func FindingKinds() []string {
	return []string{audit.NoCleanup, audit.NoDeadline, audit.UnboundedBackoff, audit.OrphanedPod, audit.Stuck, audit.NearQuota}
}

// Audit yields the findings of these kinds as it comes upon them, a namespace at a time, and ends at an error. It only lists.
// It needs the right to list Jobs. What else it may not list, it warns of and does without.
func Audit(ctx context.Context, opts Options, kinds []string) iter.Seq2[Finding, error] {
	return func(yield func(Finding, error) bool) {
		w, err := newWatch(opts)
		if err != nil {
			yield(Finding{}, err)
			return
		}
		selector, _ := labels.Parse(w.config.Watch.Selector) // newWatch has checked it
		for _, namespace := range w.scope.Watches() {
			a := &auditor{watch: w, namespace: namespace, selector: selector, kinds: kinds}
			streams, err := a.prepare(ctx)
			if err != nil {
				yield(Finding{}, err)
				return
			}
			for found, err := range audit.ByNamespace(streams...) {
				isWanted := a.wants(found.Kind) && !w.config.Watch.ExcludeNamespaces.Match(found.Namespace)
				if (err != nil || isWanted) && !yield(Finding(found), err) || err != nil {
					return
				}
			}
		}
	}
}

// auditor looks at one namespace, or at all.
type auditor struct {
	*watch
	namespace string
	selector  labels.Selector
	kinds     []string
	refused   []right
}

func (a *auditor) wants(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(a.kinds, kind) })
}

// prepare returns the streams, with what needs a person soonest first. It lists only what the wanted kinds need.
func (a *auditor) prepare(ctx context.Context) (streams []audit.Findings, err error) {
	probe, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	if _, err := a.cluster.jobs(a.namespace).List(probe, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, listJobs.explain(err, a.namespace)
	}
	census, err := a.takeCensus(ctx)
	if err != nil {
		return nil, err
	}
	selector := a.selector.String()
	if a.wants(audit.NearQuota) {
		streams = append(streams, judge(auditList(ctx, a, a.cluster.quotas(a.namespace).Labelled(selector), listQuotas), audit.Quota))
	}
	if len(census.troubled) > 0 {
		streams = append(streams, a.stuckJobs(ctx, census.troubled))
	}
	if a.wants(audit.NoDeadline, audit.UnboundedBackoff) {
		cronJobs := a.cluster.cronJobs(a.namespace).Only(func(cronJob *batchv1.CronJob) bool {
			return a.selector.Matches(labels.Merge(cronJob.Labels, cronJob.Spec.JobTemplate.Labels))
		})
		streams = append(streams, judge(auditList(ctx, a, cronJobs, listCronJobs), audit.CronJob))
	}
	if a.wants(audit.NoCleanup, audit.NoDeadline, audit.UnboundedBackoff) {
		streams = append(streams, judge(auditList(ctx, a, a.cluster.jobs(a.namespace).Labelled(selector), listJobs),
			func(job *batchv1.Job) []audit.Finding { return audit.Job(job, census.podsOf(job), time.Now()) }))
	}
	if census.hasOrphans && a.wants(audit.OrphanedPod) {
		streams = append(streams, judge(auditList(ctx, a, a.cluster.pods(a.namespace).Labelled(selector), listPods), audit.Pod))
	}
	return streams, nil
}

// lostWithout says what an audit does without, for each right that it can do without.
var lostWithout = map[right]string{
	listCronJobs: "cannot list CronJobs, so their bounds are not checked",
	listPods:     "cannot list Pods, so they are not counted, and orphaned Pods and most stuck Jobs are not found",
	listEvents:   "cannot list Events, so a Job whose Pods are refused is not found to be stuck",
	listQuotas:   "cannot list ResourceQuotas, so they are not checked",
}

// auditList yields a collection's objects, or after a warning none if the audit can do without them.
func auditList[O metav1.Object](ctx context.Context, a *auditor, source feed.Source[O], needed right) iter.Seq2[O, error] {
	return func(yield func(O, error) bool) {
		for page, err := range unhurried(source).Pages(ctx) {
			if lost := lostWithout[needed]; lost != "" && apierrors.IsForbidden(err) {
				a.warnings.once(needed.resource, lost, "err", needed.explain(err, a.namespace))
				a.refused = append(a.refused, needed)
			} else if err != nil {
				yield(*new(O), needed.explain(err, a.namespace))
			}
			for _, object := range page.Items {
				if !yield(object, nil) {
					return
				}
			}
		}
	}
}

// unhurried lets a list outlast its snapshot, which the server drops within minutes: the output may be waiting in a pager.
// The list goes on from the same object, in the present.
func unhurried[O metav1.Object](source feed.Source[O]) feed.Source[O] {
	list := source.List
	source.List = func(ctx context.Context, opts metav1.ListOptions) (feed.Page[O], error) {
		page, err := list(ctx, opts)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) && status.ErrStatus.Continue != "" {
			opts.Continue = status.ErrStatus.Continue
			return list(ctx, opts)
		}
		return page, err
	}
	return source
}

func judge[O metav1.Object](objects iter.Seq2[O, error], rule func(O) []audit.Finding) audit.Findings {
	return func(yield func(audit.Finding, error) bool) {
		for object, err := range objects {
			if err != nil {
				yield(audit.Finding{}, err)
				return
			}
			for _, found := range rule(object) {
				if !yield(found, nil) {
					return
				}
			}
		}
	}
}
