package main

import (
	"context"
	"errors"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// fullBacklog is the limit of a sink's backlog, in events.
const fullBacklog = 60_000

// backlogs has two sinks down while more Jobs fail and go than a backlog has room for. A new leader must then deliver every verdict to both.
func (b *bench) backlogs(ctx context.Context) error {
	return b.repeat(b.opts.bigRuns, func(int) error {
		if err := b.reset(ctx, nil); err != nil {
			return err
		}
		instance, all := b.unique(b.scenario), newWork(b.unique(b.scenario), b.opts.backlog)
		if err := b.fillBacklogs(ctx, instance, all); err != nil {
			return err
		}
		first, second := b.newInboxPair()
		for _, w := range all {
			first.expect(w, event.JobFailed)
			second.expect(w, event.JobFailed)
		}
		r, err := b.startReplica(ctx, instance, first)
		if err != nil {
			return err
		}
		secondErr := second.await(ctx)
		peak, err := r.finish(ctx)
		err = errors.Join(secondErr, err)
		if err == nil {
			b.report.add("Two backlogs, restored and drained: peak RSS", "MiB", peak, none, atMost(200))
		}
		return err
	})
}

// newInboxPair returns two inboxes for one daemon, which is started with the first.
func (b *bench) newInboxPair() (first, second *inbox) {
	first, second = b.newInbox(), b.newInbox()
	first.sink += ", " + second.sinkWith("name: second")
	// A full backlog gives up the other types.
	first.judged, second.judged = []event.Type{event.JobFailed}, []event.Type{event.JobFailed}
	return first, second
}

func (b *bench) fillBacklogs(ctx context.Context, instance string, all []work) error {
	first, second := b.newInboxPair()
	for _, in := range []*inbox{first, second} {
		in.admitBy(func(context.Context) bool { return false })
	}
	r, err := b.startReplica(ctx, instance, first)
	if err != nil {
		return err
	}
	if err := spread(ctx, len(all), 4, 0, func(ctx context.Context, i int) error {
		return b.runBriefly(ctx, all[i].createdAt(time.Now()))
	}); err != nil {
		return err
	}
	if err := r.awaitCounted(ctx, event.JobDeleted, len(all)); err != nil {
		return err
	}
	depth, depthErr := r.Metric(ctx, `jobherald_queue_depth{sink="second"}`)
	peak, peakErr := r.process.peakMiB()
	stopping := time.Now()
	err = errors.Join(depthErr, peakErr, r.endProfiles(), r.Terminate())
	if err == nil {
		b.report.add("Two backlogs: events in each", "", depth, none, atLeast(fullBacklog))
		b.report.add("Two backlogs: peak RSS", "MiB", peak, none, atMost(200))
		b.report.add("Two backlogs: time to stop", "s", time.Since(stopping).Seconds(), none, target{})
	}
	return err
}
