package tracker

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// podFeed captures what Pods show, while they are still there. It must see all of them: a Job with
// a manual selector gives its Pods no label to watch by.
type podFeed struct {
	*feedHandler
	pods workload.PodReader
}

func newPodFeed(t *Tracker, namespace string) *podFeed {
	return &podFeed{newFeedHandler(t, nil, namespace, rules.PodFeed), workload.NewPodReader(&t.Config.Watch)}
}

func (f *podFeed) read(pod *corev1.Pod) (observed diagnose.Observation, isWanted bool) {
	observed = f.pods.Read(pod)
	return observed, observed.JobUID != ""
}

func (f *podFeed) Changed(change k8swatch.EventType, pod *corev1.Pod) {
	observed, _ := f.read(pod)
	f.update(func() evaluator.Output { return f.Evaluator.ObservePod(f.namespace, change, observed, time.Now()) })
}

func (f *podFeed) Listed(_ context.Context, pages feed.Pages[*corev1.Pod]) (string, error) {
	listing := f.Evaluator.ListPods(f.namespace)
	version, err := feed.EachPage(pages, f.read, func(observed []diagnose.Observation) { f.Locked(func() { listing.Add(observed) }) })
	if err == nil {
		f.update(func() evaluator.Output { return listing.Finish(version, time.Now()) })
	}
	return version, err
}
