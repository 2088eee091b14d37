package tracker

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/rules"
)

// EvaluateOnce shows the rules one list of each kind in place of a watch, and runs the timers that are due.
// What it may not list, apart from Jobs, it warns of and does without.
func (t *Tracker) EvaluateOnce(ctx context.Context, namespace string) error {
	handler := func(kind rules.Feed) *feedHandler { return newFeedHandler(t, namespace, kind) }
	jobs := t.NewJobFeed(namespace)
	if err := listOnce(ctx, t.Cluster.CronJobs(namespace), &cronJobFeed{handler(rules.CronJobFeed)}); err != nil {
		return kube.ReadCronJobs.Explain(err, namespace)
	}
	if err := showList(ctx, t.Cluster.Jobs(namespace), jobs); err != nil {
		return kube.ReadJobs.Explain(err, namespace)
	}
	jobs.Current(true)
	if err := listOnce(ctx, t.Cluster.WarningEvents(namespace), &warningFeed{handler(rules.WarningFeed)}); err != nil {
		return kube.ReadEvents.Explain(err, namespace)
	}
	if err := listOnce(ctx, t.Cluster.Pods(namespace), &podFeed{handler(rules.PodFeed)}); err != nil {
		return kube.ReadPods.Explain(err, namespace)
	}
	t.reader.wait()
	t.Locked(func() { t.publish(t.Evaluator.Tick(time.Now().Add(rules.ReleaseDelay))) })
	return nil
}

func listOnce[O metav1.Object](ctx context.Context, source feed.Source[O], handler feed.Handler[O]) error {
	err := showList(ctx, source, handler)
	if apierrors.IsForbidden(err) {
		handler.Health(err)
		return nil
	}
	handler.Current(err == nil)
	return err
}

func showList[O metav1.Object](ctx context.Context, source feed.Source[O], handler feed.Handler[O]) error {
	return source.Read(ctx, func(pages feed.Pages[O]) error {
		_, err := handler.Listed(ctx, pages)
		return err
	})
}
