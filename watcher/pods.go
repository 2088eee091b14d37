package watcher

import (
	"context"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// podFeed captures what Pods show, while they are still there. It must see all of them: a Job with
// a manual selector gives its Pods no label to watch by.
type podFeed struct{ *follower }

func (f *podFeed) read(pod *corev1.Pod) (look diagnose.Look, isWanted bool) {
	look = diagnose.Read(pod, f.config.Watch.LogLines > 0)
	return look, look.JobUID != ""
}

func (f *podFeed) Changed(change k8swatch.EventType, pod *corev1.Pod) {
	look, _ := f.read(pod)
	f.update(func(known *detect.Known) ([]detect.Notice, bool) {
		return known.ObservePod(f.namespace, change, look, time.Now()), false
	})
}

func (f *podFeed) Listed(_ context.Context, pages iter.Seq2[feed.Page[*corev1.Pod], error]) (string, error) {
	listing := f.known.BeginPodListing(f.namespace)
	version, err := eachPage(pages, f.read, func(looks []diagnose.Look) { f.locked(func() { listing.Add(looks) }) })
	if err == nil {
		f.update(func(*detect.Known) ([]detect.Notice, bool) { return listing.Finish(version, time.Now()), false })
	}
	return version, err
}

func (f *podFeed) Health(err error) {
	f.doWithout(err, readPods, "cannot read Pods, so failures have no cause, and retries and most stuck Jobs go unreported")
}
