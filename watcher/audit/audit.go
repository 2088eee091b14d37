package audit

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

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// Run yields the findings of these kinds, a namespace at a time, and ends at an error. It only reads.
// It needs the right to list Jobs. What else it may not list, it warns of and does without.
func Run(ctx context.Context, opts watcher.Options, kinds []string, unhonoured Unhonoured) Findings {
	return func(yield func(Finding, error) bool) {
		env, err := tracker.Connect(opts)
		if err != nil {
			yield(Finding{}, err)
			return
		}
		selector, _ := labels.Parse(env.Config.Watch.Selector) // NewEnv has checked it
		for _, namespace := range env.Scope.Watches() {
			a := &auditor{Env: env, namespace: namespace, selector: selector, kinds: kinds, unhonoured: unhonoured}
			streams, err := a.prepare(ctx)
			if err != nil {
				yield(Finding{}, err)
				return
			}
			for found, err := range mergeByNamespace(streams...) {
				if err != nil {
					yield(found, err)
					return
				}
				isWanted := a.wants(found.Kind) && !env.Config.Watch.ExcludeNamespaces.Match(found.Namespace)
				if isWanted && !yield(found, nil) {
					return
				}
			}
		}
	}
}

// Unwatched has a line for each kind that the cluster has, that a preset describes, and that is not among the watched ones.
func Unwatched(ctx context.Context, opts watcher.Options, watched []config.Workload) []string {
	opts.Config = &config.Config{Watch: config.Watch{Workloads: watched}}
	env, err := tracker.Connect(opts)
	if err != nil { // Run has said why
		return nil
	}
	return env.Unwatched(ctx)
}

// auditor looks at one namespace, or at all.
type auditor struct {
	*tracker.Env
	namespace  string
	selector   labels.Selector
	kinds      []string
	unhonoured Unhonoured
	refused    []kube.Permission
}

func (a *auditor) wants(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(a.kinds, kind) })
}

// prepare returns the streams, with what needs a person soonest first. It lists only what the wanted kinds need.
func (a *auditor) prepare(ctx context.Context) (streams []Findings, err error) {
	probe, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	if _, err := a.Cluster.Jobs(a.namespace).List(probe, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, kube.ListJobs.Explain(err, a.namespace)
	}
	if err := a.CheckNamespace(ctx, a.namespace); err != nil {
		return nil, err
	}
	summary, err := a.summarizePods(ctx)
	if err != nil {
		return nil, err
	}
	selector := a.selector.String()
	if a.wants(NearQuota) {
		streams = append(streams, checkEach(auditList(ctx, a, a.Cluster.Quotas(a.namespace).Labelled(selector), kube.ListQuotas), checkQuota))
	}
	stuck, err := a.findStuck(ctx, summary.maybeStuck)
	if err != nil {
		return nil, err
	}
	streams = append(streams, stuck.findings())
	if a.wants(NoDeadline, UnboundedBackoff, Stale, InvalidAnnotation) {
		cronJobs := a.Cluster.CronJobs(a.namespace).Only(func(cronJob *batchv1.CronJob) bool {
			return a.selector.Matches(labels.Merge(cronJob.Labels, cronJob.Spec.JobTemplate.Labels))
		})
		streams = append(streams, checkEach(auditList(ctx, a, cronJobs, kube.ListCronJobs),
			func(cronJob *batchv1.CronJob) []Finding {
				return slices.Concat(checkStaleness(cronJob, time.Now()), checkCronJob(cronJob), a.unhonoured.checkCronJobAnnotations(cronJob))
			}))
	}
	if a.wants(NoCleanup, NoDeadline, UnboundedBackoff, InvalidAnnotation) {
		streams = append(streams, checkEach(auditList(ctx, a, a.Cluster.Jobs(a.namespace).Labelled(selector), kube.ListJobs),
			func(job *batchv1.Job) []Finding {
				return append(checkJob(job, summary.podsOf(job), time.Now()), a.unhonoured.checkJobAnnotations(job)...) // a deletion comes before what it also ends
			}))
	}
	if summary.hasOrphans && a.wants(OrphanedPod) {
		streams = append(streams, checkEach(auditList(ctx, a, a.Cluster.Pods(a.namespace).Labelled(selector), kube.ListPods), checkPod))
	}
	return streams, nil
}

// lostWithout says what an audit does without, for each permission that it can do without.
var lostWithout = map[kube.Permission]string{
	kube.ListCronJobs: "cannot list CronJobs, so their bounds are not checked, and stale ones are not found",
	kube.ListPods:     "cannot list Pods, so they are not counted, and orphaned Pods and most stuck Jobs are not found",
	kube.ListEvents:   "cannot list Events, so a Job whose Pods are refused is not found to be stuck",
	kube.ListQuotas:   "cannot list ResourceQuotas, so they are not checked",
}

// auditList yields a collection's objects, or after a warning none if the audit can do without them.
func auditList[O metav1.Object](ctx context.Context, a *auditor, source feed.Source[O], needed kube.Permission) iter.Seq2[O, error] {
	return func(yield func(O, error) bool) {
		var lastKey string // a list that starts over passes what has been yielded
		err := continueWhenExpired(source).Read(ctx, func(pages feed.Pages[O]) error {
			doneUpTo := lastKey
			for page, err := range pages {
				if err != nil {
					return err
				}
				for _, object := range page.Items {
					key := sortKey(object.GetNamespace()) + object.GetName()
					if key <= doneUpTo {
						continue
					}
					lastKey = key
					if !yield(object, nil) {
						return nil
					}
				}
			}
			return nil
		})
		if lost := lostWithout[needed]; lost != "" && apierrors.IsForbidden(err) {
			a.Warnings.Once(needed.Resource, lost, "err", needed.Explain(err, a.namespace))
			a.refused = append(a.refused, needed)
		} else if err != nil {
			yield(*new(O), needed.Explain(err, a.namespace))
		}
	}
}

// continueWhenExpired lets a list outlast its snapshot, which the server drops within minutes: the output may be waiting in a pager.
// The list goes on from the same object, in the present.
func continueWhenExpired[O metav1.Object](source feed.Source[O]) feed.Source[O] {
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

func checkEach[O metav1.Object](objects iter.Seq2[O, error], rule func(O) []Finding) Findings {
	return func(yield func(Finding, error) bool) {
		for object, err := range objects {
			if err != nil {
				yield(Finding{}, err)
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
