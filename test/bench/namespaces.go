package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// manyNamespaces counts the watches that idle namespaces cost, and then kills the leader.
func (b *bench) manyNamespaces(ctx context.Context) error {
	listed := []string{namespace}
	for len(listed) < b.opts.namespaces {
		name, err := b.NewNamespace(ctx, "team")
		if err != nil {
			return err
		}
		listed = append(listed, name)
	}
	unlisted, err := b.NewNamespace(ctx, "busy")
	if err := errors.Join(err, b.reset(ctx, nil)); err != nil {
		return err
	}
	busy, stop := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error { return b.keepBusy(ctx, busy, unlisted) })
	err = b.idleAndFailOver(ctx, listed)
	stop()
	return errors.Join(err, group.Wait())
}

// keepBusy changes a Job and a Pod until busy ends, because only a busy API server forgets old changes.
func (b *bench) keepBusy(ctx, busy context.Context, unlisted string) error {
	w := oneOff("busy").in(unlisted)
	for clock.Sleep(busy, time.Second/10) {
		if err := b.etcd.commitEach(ctx, b.putBoth(w, running)...); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) idleAndFailOver(ctx context.Context, listed []string) error {
	name, instance := fmt.Sprintf("%d listed namespaces, idle", len(listed)), b.unique(b.scenario)
	start := func(in *inbox) (*replica, error) {
		in.watch = "namespaces: [" + strings.Join(listed, ", ") + "]"
		return b.startReplica(ctx, instance, in)
	}
	r, err := start(b.newInbox())
	if err != nil {
		return err
	}
	l, err := r.idleLoad(ctx, b.opts.idle)
	peak, peakErr := r.process.peakMiB()
	if err := errors.Join(err, peakErr, r.endProfiles()); err != nil {
		return err
	}
	b.report.add(name+": watches reopened a minute", "", l.watches/l.seconds*60, none, atMost(600))
	b.report.add(name+": API writes a minute", "", l.writes/l.seconds*60, none, target{})
	b.report.add(name+": peak RSS", "MiB", peak, none, target{})
	r.Kill()

	// Only a replay can find this Job.
	inGap, in := oneOff(b.unique(b.scenario)), b.newInbox()
	in.expect(inGap, event.JobStarted, event.JobFailed, event.JobDeleted)
	if err := b.runBriefly(ctx, inGap); err != nil {
		return err
	}
	r, err = start(in)
	if err != nil {
		return err
	}
	if err := b.probe(ctx, r); err != nil {
		return err
	}
	seconds, leaseErr := b.secondsAfterLease(ctx, instance, in.failedAt(inGap))
	relists, metricErr := r.Metric(ctx, "jobherald_relists_total")
	b.report.add(name+": a Job from the gap of a failover is told", "s", seconds, none, atMost(5))
	b.report.add(name+": relists after that failover", "", relists, none, atMost(0))
	_, err = r.finish(ctx)
	return errors.Join(leaseErr, metricErr, err)
}
