package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/kube"
)

// Previewed is what one run's present state gives.
type Previewed struct {
	// Title is its kind, namespace and name, as a summary has them.
	Title   string
	Notices []event.Notice
	// Job has its namespace and labels, and Hints what its annotations ask of the sinks, even if it has given no event.
	Job   *event.Job
	Hints event.Hints
	// Fault says which expression of its description has failed on it, or is empty.
	Fault string
	// IsUnfinishedWorkload may mean that its description is wrong.
	IsUnfinishedWorkload bool
}

// Preview returns the events that the present state of a workload's run, or of a Job for nil, gives, as if none had been sent. It only reads.
func Preview(ctx context.Context, e *Env, described *config.Workload, namespace, name string) (Previewed, error) {
	kind := described.Type().Kind
	subject := strings.ToLower(kind) + " " + namespace + "/" + name
	found, _, err := e.Cluster.FindRuns(ctx, described, namespace, []string{name}, "")
	if errors.Is(err, kube.ErrNotInstalled) {
		return Previewed{}, fmt.Errorf("%s: %w, because %w", subject, watcher.ErrNotFound, err)
	} else if err != nil {
		return Previewed{}, err
	}
	if len(found) == 0 {
		return Previewed{}, cmp.Or(e.CheckNamespace(ctx, namespace), fmt.Errorf("%s: %w", subject, watcher.ErrNotFound))
	}
	job := e.Trim(found[0])
	previewed := Previewed{Title: kind + " " + namespace + "/" + name, Fault: job.Round().Fault, IsUnfinishedWorkload: described != nil && job.Ending == nil}
	e.Warnings.Suppress(job.Kind() + previewed.Fault)
	t := NewSelection(e.forFamilyOf(found[0]), []string{namespace}, found, nil).NewTracker(ctx, func(n event.Notice) { previewed.Notices = append(previewed.Notices, n) })
	if err := t.EvaluateOnce(ctx, namespace); err != nil {
		return Previewed{}, err
	}
	if why := t.Evaluator.WhyUnreported(job, e.Scope); why != "" {
		return Previewed{}, fmt.Errorf("%s: %w, because %s", subject, watcher.ErrNotReported, why)
	}
	t.Locked(func() {
		t.warnOfAnnotations(job) // also for a finished Job, of which the feed says nothing
		previewed.Job, previewed.Hints = &event.Job{Namespace: namespace, Labels: job.Labels.Map()}, t.Evaluator.HintsOf(job)
	})
	previewed.Notices = slices.DeleteFunc(previewed.Notices, func(n event.Notice) bool { return n.JobUID() != job.UID })
	return previewed, nil
}

// forFamilyOf leaves out the workloads that can be neither the run's kind, nor its owner's, nor its children's. They may be many and large.
func (e *Env) forFamilyOf(run metav1.Object) *Env {
	narrowed, cfg, own := *e, *e.Config, e.DescriptionOf(run)
	owner := cmp.Or(metav1.GetControllerOfNoCopy(run), &metav1.OwnerReference{})
	cfg.Watch.Workloads = slices.DeleteFunc(slices.Clone(cfg.Watch.Workloads), func(w config.Workload) bool {
		mayBeChild := own != nil && own.Pods == nil
		return !mayBeChild && w.Type() != own.Type() && w.Kind != owner.Kind
	})
	narrowed.Config = &cfg
	return &narrowed
}
