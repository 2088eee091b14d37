package tracker

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/rules"
)

// EvaluateOnce shows the rules one list of each kind in place of a watch, and runs the timers that are due.
// What it may not list it warns of and does without, unless that is Jobs and there are no other runs.
func (t *Tracker) EvaluateOnce(ctx context.Context, namespace string) error {
	if err := t.listRuns(ctx, nil, namespace); err != nil {
		return err
	}
	for i := range t.Config.Watch.Workloads {
		if err := t.listRuns(ctx, &t.Config.Watch.Workloads[i], namespace); err != nil {
			return err
		}
	}
	if err := listOnce(ctx, t.Cluster.WarningEvents(namespace), &warningFeed{newFeedHandler(t, nil, namespace, rules.WarningFeed)}); err != nil {
		return kube.ReadEvents.Explain(err, namespace)
	}
	if err := listOnce(ctx, t.Cluster.Pods(namespace), newPodFeed(t, namespace)); err != nil {
		return kube.ReadPods.Explain(err, namespace)
	}
	t.reader.wait()
	// Each round passes what was found of a child on to its owner.
	for range 1 + len(t.Config.Watch.Workloads) {
		t.Locked(func() { t.publish(t.Evaluator.Tick(time.Now().Add(rules.ReleaseDelay))) })
	}
	return nil
}

// listRuns shows the rules the schedules and then the runs of a workload, or of Jobs for nil.
func (t *Tracker) listRuns(ctx context.Context, described *config.Workload, namespace string) error {
	if described == nil || described.Schedule != nil {
		schedules := &cronJobFeed{newFeedHandler(t, described, namespace, rules.CronJobFeed)}
		if err := listOnce(ctx, t.Cluster.Schedules(described, namespace), schedules); err != nil {
			return schedules.about.needed.Explain(err, namespace)
		}
	}
	runs := t.NewJobFeed(described, namespace)
	if len(t.Config.Watch.Workloads) > 0 {
		return runs.about.needed.Explain(listOnce(ctx, t.Cluster.Runs(described, namespace), runs), namespace)
	}
	err := showList(ctx, t.Cluster.Runs(nil, namespace), runs)
	runs.Current(err == nil)
	return runs.about.needed.Explain(err, namespace)
}

func listOnce[O metav1.Object](ctx context.Context, source feed.Source[O], handler feed.Handler[O]) error {
	err := showList(ctx, source, handler)
	if apierrors.IsForbidden(err) || errors.Is(err, kube.ErrNotInstalled) {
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
