package main

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

const namespace = "default"

// expectation is what was done to one run, as the events that it must give.
type expectation struct {
	uid, kind, name, series string
	events                  []event.Type
	verdict                 event.Type
	// endedAt is zero for an aborted run, whose time Kubernetes does not record.
	endedAt time.Time
}

// play takes one run from its creation to its end.
func (w *world) play(ctx context.Context, planned plannedRun) (expectation, error) {
	if err := w.sleepUntil(ctx, planned.at); err != nil {
		return expectation{}, err
	}
	controller := controllerOf(w.cluster, planned.kind)
	uid, err := controller.create(ctx, planned)
	t := expectation{uid: uid, kind: planned.kind, name: planned.name, series: planned.seriesName(), verdict: planned.verdict}
	if err == nil && planned.isStuck {
		t.events, err = []event.Type{event.JobStuck}, w.pager.awaitPage(ctx, t.series)
	}
	if staysStuck := planned.isStuck && planned.verdict == event.JobAborted; err == nil && !staysStuck {
		t.events, err = append(t.events, event.JobStarted), controller.start(ctx)
		if planned.isStuck {
			t.events = append(t.events, event.JobUnstuck)
		}
	}
	if err != nil || !clock.Sleep(ctx, planned.runsFor) {
		return t, errors.Join(err, ctx.Err())
	}

	t.events = append(t.events, planned.verdict)
	if planned.ttlZero || planned.verdict == event.JobAborted {
		t.events = append(t.events, event.JobDeleted)
	}
	if planned.verdict == event.JobAborted {
		return t, controller.delete(ctx)
	}
	t.endedAt, err = controller.end(ctx, planned)
	return t, err
}

// playSeries begins each run once the one before has ended.
func (w *world) playSeries(ctx context.Context, runs plannedSeries) (expectations []expectation, err error) {
	var endedAt time.Duration
	for _, planned := range runs {
		planned.at += endedAt
		t, err := w.play(ctx, planned)
		if err != nil {
			return nil, err
		}
		expectations, endedAt = append(expectations, t), time.Since(w.began)
	}
	return expectations, nil
}

// awaitDelivered returns when nothing more will arrive: the TTL has done its work,
// one last run of each kind has come through, and every queue is empty.
func (w *world) awaitDelivered(ctx context.Context) (markers []expectation, err error) {
	err = await.Until(ctx, "the TTL controller", func() error {
		list, err := w.cluster.BatchV1().Jobs(namespace).List(ctx, metav1.ListOptions{})
		for _, job := range list.Items {
			err = errors.Join(err, await.That(job.Spec.TTLSecondsAfterFinished == nil, "%s is still there", job.Name))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	i, err := w.leader(ctx)
	if err != nil {
		return nil, err
	}
	leader := w.replicas[i]
	err = leader.Until(ctx, "the last leader", func() error { return await.That(len(leader.Logged("watching Jobs")) > 0, "it is not watching") })
	if err == nil {
		markers, err = w.playSeries(ctx, plannedSeries{
			{kind: kindJob, name: "last-job", verdict: event.JobSucceeded}, {kind: kindWorkflow, name: "last-workflow", verdict: event.JobSucceeded},
		})
	}
	if err != nil {
		return nil, err
	}
	isOnItsWay := func(marker expectation) bool {
		return !slices.ContainsFunc(w.steadyWebhook.Arrivals(), func(a receiver.Arrival) bool { return a.JobUID() == marker.uid && a.Type.IsVerdict() })
	}
	return markers, leader.Until(ctx, "empty queues", func() error {
		arrived := !slices.ContainsFunc(markers, isOnItsWay)
		depth, err := leader.Metric(ctx, "jobherald_queue_depth")
		return errors.Join(err, await.That(arrived && depth == 0, "%v events are pending", depth))
	})
}
