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

const withoutEvents = "cannot read Events, so a Job whose Pods are refused is not reported as stuck, " +
	"and one that vanishes during an outage may be reported as lost"

// warningFeed keeps up with the Kubernetes Events that say why a Pod or a Job is not created or started.
type warningFeed struct{ *follower }

func (w *watch) warningsIn(namespace string) feed.Source[*corev1.Event] {
	return w.cluster.events(namespace).Where("type=" + corev1.EventTypeWarning)
}

func (f *warningFeed) Changed(change k8swatch.EventType, e *corev1.Event) {
	if warning, isTelling := diagnose.ReadWarning(e); isTelling {
		f.update(func(known *detect.Known) ([]detect.Notice, bool) {
			return known.ObserveWarning(warning, change == k8swatch.Deleted, time.Now()), false
		})
	}
}

func (f *warningFeed) Listed(_ context.Context, pages iter.Seq2[feed.Page[*corev1.Event], error]) (string, error) {
	var all []diagnose.Warning
	version, err := eachPage(pages, diagnose.ReadWarning, func(warnings []diagnose.Warning) { all = append(all, warnings...) })
	if err == nil {
		f.update(func(known *detect.Known) ([]detect.Notice, bool) {
			return known.ListedWarnings(f.namespace, all, time.Now()), false
		})
	}
	return version, err
}

// Health lets the timers go on after any error: Events are the first thing that a strained cluster fails to serve.
func (f *warningFeed) Health(err error) {
	if f.doWithout(err, readEvents, withoutEvents); err != nil {
		f.set(detect.Refused)
	}
}
