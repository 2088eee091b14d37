package main

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

const namespace = "default"

// expectation is what was done to one Job, as the events that it must give.
type expectation struct {
	uid    string
	events []event.Type
	// endedAt is zero for an aborted Job, whose time Kubernetes does not record.
	endedAt time.Time
	name    string
}

// runJob plays the Job's controller. The real TTL controller and garbage collector delete it.
func (w *workload) runJob(ctx context.Context, planned plannedJob) (expectation, error) {
	if err := w.sleepUntil(ctx, planned.at); err != nil {
		return expectation{}, err
	}
	client, job := w.cluster.BatchV1().Jobs(namespace), jobs.Foreign(namespace, planned.name)
	if planned.ttlZero {
		jobs.TTLZero(job)
	}
	job, err := client.Create(ctx, job, metav1.CreateOptions{})
	if err != nil {
		return expectation{}, err
	}
	jobs.Started(time.Now())(job)
	job, err = client.UpdateStatus(ctx, job, metav1.UpdateOptions{})
	if err := errors.Join(err, w.sleepUntil(ctx, planned.at+planned.runsFor)); err != nil {
		return expectation{}, err
	}

	t := expectation{uid: string(job.UID), name: job.Name, events: []event.Type{event.JobStarted, planned.verdict}}
	if planned.ttlZero || planned.verdict == event.JobAborted {
		t.events = append(t.events, event.JobDeleted)
	}
	if planned.verdict == event.JobAborted {
		return t, client.Delete(ctx, job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	t.endedAt = time.Now().Truncate(time.Second)
	if planned.verdict == event.JobSucceeded {
		jobs.Succeeded(t.endedAt)(job)
	} else {
		jobs.Failed(t.endedAt, "as planned")(job)
	}
	_, err = client.UpdateStatus(ctx, job, metav1.UpdateOptions{})
	return t, err
}

// awaitDelivered returns when nothing more will arrive: the TTL has done its work,
// one last Job has come through, and every queue is empty.
func (w *workload) awaitDelivered(ctx context.Context) (marker expectation, err error) {
	err = await.Until(ctx, "the TTL controller", func() error {
		list, err := w.cluster.BatchV1().Jobs(namespace).List(ctx, metav1.ListOptions{})
		for _, job := range list.Items {
			err = errors.Join(err, await.That(job.Spec.TTLSecondsAfterFinished == nil, "%s is still there", job.Name))
		}
		return err
	})
	if err != nil {
		return marker, err
	}
	i, err := w.leader(ctx)
	if err != nil {
		return marker, err
	}
	leader := w.replicas[i]
	err = leader.Until(ctx, "the last leader", func() error { return await.That(len(leader.Logged("watching Jobs")) > 0, "it is not watching") })
	if err == nil {
		marker, err = w.runJob(ctx, plannedJob{name: "marker", verdict: event.JobSucceeded})
	}
	if err != nil {
		return marker, err
	}
	return marker, leader.Until(ctx, "empty queues", func() error {
		arrived := slices.ContainsFunc(w.steadyWebhook.Events(), func(e event.Event) bool { return e.Data.Job.UID == marker.uid && e.Type.IsVerdict() })
		depth, err := leader.Metric(ctx, "jobherald_queue_depth")
		return errors.Join(err, await.That(arrived && depth == 0, "%v events are pending", depth))
	})
}
