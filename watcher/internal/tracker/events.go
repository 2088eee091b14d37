package tracker

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// warningFeed keeps up with the Kubernetes Events that say why a Pod or a Job is not created or started.
type warningFeed struct{ *feedHandler }

func (f *warningFeed) Changed(change k8swatch.EventType, e *corev1.Event) {
	if warning, isUseful := diagnose.ReadWarning(e); isUseful {
		f.Update(func(detector *detect.Detector) ([]event.Notice, bool) {
			return detector.Pods.ObserveWarning(warning, change == k8swatch.Deleted, time.Now()), false
		})
	}
}

func (f *warningFeed) Listed(_ context.Context, pages feed.Pages[*corev1.Event]) (string, error) {
	var all []diagnose.Warning
	version, err := feed.EachPage(pages, diagnose.ReadWarning, func(warnings []diagnose.Warning) { all = append(all, warnings...) })
	if err == nil {
		f.Update(func(detector *detect.Detector) ([]event.Notice, bool) {
			return detector.Pods.ListedWarnings(f.namespace, all, time.Now()), false
		})
	}
	return version, err
}

// Health lets the timers go on at the first error: Events are the first thing that a strained cluster fails to serve.
func (f *warningFeed) Health(err error) {
	f.feedHandler.Health(err)
	if err != nil {
		f.set(detect.Refused)
	}
}
