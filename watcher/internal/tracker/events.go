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
)

// warningFeed keeps up with the Kubernetes Events that say why a Pod or a Job is not created or started.
type warningFeed struct{ *feedHandler }

func (f *warningFeed) Changed(change k8swatch.EventType, e *corev1.Event) {
	if warning, isUseful := diagnose.ReadWarning(e); isUseful {
		f.update(func() evaluator.Output {
			return f.Evaluator.ObserveWarning(warning, change == k8swatch.Deleted, time.Now())
		})
	}
}

func (f *warningFeed) Listed(_ context.Context, pages feed.Pages[*corev1.Event]) (string, error) {
	var all []diagnose.Warning
	version, err := feed.EachPage(pages, diagnose.ReadWarning, func(warnings []diagnose.Warning) { all = append(all, warnings...) })
	if err == nil {
		f.update(func() evaluator.Output { return f.Evaluator.ObserveWarningList(f.namespace, all, time.Now()) })
	}
	return version, err
}

// Health lets the timers go on at the first error: Events are the first thing that a strained cluster fails to serve.
func (f *warningFeed) Health(err error) {
	f.feedHandler.Health(err)
	if err != nil {
		f.set(rules.Refused)
	}
}
