package audit

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// stuckJobs holds the finding of each, by its UID.
type stuckJobs map[string]Finding

// findStuck asks the daemon's rules. They keep each unfinished Job that they see, so they see only those that may be stuck.
func (a *auditor) findStuck(ctx context.Context, maybeStuck map[string]bool) (stuckJobs, error) {
	if len(maybeStuck) == 0 {
		return nil, nil
	}
	narrowed := *a.Env
	narrowed.ReportsAll = true
	narrowed.Log = slog.New(slog.DiscardHandler) // what the rules warn of is about events, and an audit sends none
	narrowed.Warnings = tracker.NewWarnings(narrowed.Log)
	narrowed.Cluster.Jobs = func(namespace string) feed.Source[*batchv1.Job] {
		return a.Cluster.Jobs(namespace).Labelled(a.selector.String()).Only(func(job *batchv1.Job) bool { return maybeStuck[string(job.UID)] })
	}
	narrowed.Cluster.Pods = func(namespace string) feed.Source[*corev1.Pod] {
		return a.Cluster.Pods(namespace).Only(func(pod *corev1.Pod) bool {
			owner := metav1.GetControllerOfNoCopy(pod)
			return owner != nil && maybeStuck[string(owner.UID)]
		})
	}
	stuck := stuckJobs{}
	t := narrowed.NewTracker(ctx, state.State{}, func(n event.Notice) {
		if n.Type == event.JobStuck {
			stuck[n.Data.Job.UID] = stuckFinding(n.Event)
		}
	})
	return stuck, t.EvaluateOnce(ctx, a.namespace)
}

func (s stuckJobs) findings() Findings {
	sorted := slices.SortedFunc(maps.Values(s), func(a, b Finding) int {
		return cmp.Or(cmp.Compare(sortKey(a.Namespace), sortKey(b.Namespace)), cmp.Compare(a.Name, b.Name))
	})
	return func(yield func(Finding, error) bool) {
		for _, found := range sorted {
			if !yield(found, nil) {
				return
			}
		}
	}
}
