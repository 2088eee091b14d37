package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// failuresAtOnce is few enough that a busy API server, which has to keep up with etcd, does not drop the watches.
const failuresAtOnce = 1000

// openAlerts has so many Jobs fail that no success follows, and then starts a new leader with their alerts.
func (b *bench) openAlerts(ctx context.Context) error {
	name := fmt.Sprintf("%d alerts, six sinks for people", b.opts.alerts)
	return b.repeat(b.opts.bigRuns, func(int) error {
		instance, in := b.unique(b.scenario), b.newInbox()
		p, err := b.addPeople(ctx, in)
		if err := errors.Join(err, b.reset(ctx, nil)); err != nil {
			return err
		}
		r, err := b.startReplica(ctx, instance, in)
		if err != nil {
			return err
		}
		for left := b.opts.alerts; left > 0; left -= failuresAtOnce {
			if err := errors.Join(b.failLoneJobs(ctx, min(left, failuresAtOnce), in, p.hook), in.await(ctx), p.hook.await(ctx)); err != nil {
				return err
			}
		}
		b.cleanups = append(b.cleanups, func() { b.report.delivery.add(p.hook.tally()) })
		return b.finishTwiceWithAlerts(ctx, name, instance, r, p, atMost(128))
	})
}

// finishTwiceWithAlerts measures the replica, and then a new leader that takes over from it.
func (b *bench) finishTwiceWithAlerts(ctx context.Context, name, instance string, r *replica, p people, memory target) error {
	if err := b.finishWithAlerts(ctx, name, r, p, memory); err != nil {
		return err
	}
	p.manager.Stop() // it forgets its alerts, so that the new leader's renewal shows
	if err := p.manager.Start(ctx); err != nil {
		return err
	}
	r, err := b.startReplica(ctx, instance, r.inbox)
	if err != nil {
		return err
	}
	return b.finishWithAlerts(ctx, name+", after a restart", r, p, memory)
}

// failLoneJobs starts and fails them at the rate of a burst. Each is a series of its own.
func (b *bench) failLoneJobs(ctx context.Context, count int, inboxes ...*inbox) error {
	prefix := b.unique(b.scenario)
	return spread(ctx, count, 4, scatteredInterval, func(ctx context.Context, i int) error {
		w := oneOff(fmt.Sprintf("%s-%07d", prefix, i))
		for _, in := range inboxes {
			in.expect(w, event.JobStarted, event.JobFailed)
		}
		return b.etcd.commitEach(ctx, append(b.putBoth(w, running), b.putEnd(w, failed)...)...)
	})
}

// finishWithAlerts takes the peak once the replica has saved its alerts, and Alertmanager has them all.
// It does not wait for the paced sinks, whose backlogs are part of the figure.
func (b *bench) finishWithAlerts(ctx context.Context, name string, r *replica, p people, memory target) error {
	if err := b.probe(ctx, r); err != nil {
		return err
	}
	var open float64
	if err := retryOnTimeout(ctx, func() error {
		return r.Until(ctx, "Alertmanager", func() error {
			clock.Sleep(ctx, min(time.Second, time.Duration(b.opts.alerts)*time.Millisecond)) // to ask takes the daemon time for each alert
			firing, firingErr := p.manager.Firing(ctx)
			count, err := r.Metric(ctx, "jobherald_alerts{")
			open = count
			return errors.Join(firingErr, err, await.That(len(firing) >= int(open), "Alertmanager has %d of %.0f alerts", len(firing), open))
		})
	}); err != nil {
		return err
	}
	size, sizeErr := r.Metric(ctx, "jobherald_ledger_size_bytes")
	waiting, depthErr := r.Metric(ctx, "jobherald_queue_depth")
	peak, err := r.finish(ctx)
	err = errors.Join(sizeErr, depthErr, err, p.checkAllWereTold(ctx))
	if err == nil {
		b.report.add(name+": open", "", open, none, atLeast(float64(b.opts.alerts)))
		b.report.add(name+": peak RSS", "MiB", peak, none, memory)
		b.report.add(name+": waiting for the sinks", "", waiting, none, target{})
		b.report.add(name+": saved state", "KiB", size/1024, none, target{})
	}
	return err
}

// storm has a Job fail in a quiet namespace after each third of the failures in a loud one.
func (b *bench) storm(ctx context.Context) error {
	const rounds = 3
	name := fmt.Sprintf("%d Jobs fail in one namespace", b.opts.storm)
	return b.repeat(b.opts.bigRuns, func(int) error {
		quiet, namespaceErr := b.NewNamespace(ctx, "quiet")
		in := b.newInbox()
		p, err := b.addPeople(ctx, in)
		if err := errors.Join(namespaceErr, err, b.reset(ctx, nil)); err != nil {
			return err
		}
		r, err := b.startFresh(ctx, in)
		if err != nil {
			return err
		}
		var pages errgroup.Group
		urgent, seconds := make([]work, rounds), make([]float64, rounds)
		for round := 0; round < rounds && err == nil; round++ {
			err = b.failLoneJobs(ctx, (b.opts.storm+round)/rounds, in)
			urgent[round] = oneOff(b.unique("urgent")).in(quiet)
			in.expect(urgent[round], event.JobStarted, event.JobFailed)
			pages.Go(func() (err error) {
				seconds[round], err = b.timePage(ctx, p.pager, urgent[round])
				return err
			})
		}
		if err := errors.Join(err, pages.Wait()); err != nil {
			return err
		}
		_, err = r.finish(ctx)
		if err == nil {
			slowest := slices.Index(seconds, slices.Max(seconds))
			b.report.add(name+": the slowest page for another", "s", seconds[slowest], none, atMost(20))
			b.report.add(name+": that failure reaches a webhook", "s", in.failedAt(urgent[slowest]).Sub(urgent[slowest].created).Seconds(), none, target{})
		}
		return err
	})
}

// timePage has a Job fail, and returns the seconds until the pager has its incident.
func (b *bench) timePage(ctx context.Context, pager *pagerdutyapi.Server, w work) (float64, error) {
	sent := time.Now()
	if err := b.etcd.commitEach(ctx, b.putEnd(w, failed)...); err != nil {
		return 0, err
	}
	err := retryOnTimeout(ctx, func() error {
		return await.Until(ctx, "the page for "+w.name, func() error {
			isOurs := func(page pagerdutyapi.Event) bool { return strings.HasSuffix(page.DedupKey, "/"+w.name) }
			return await.That(slices.ContainsFunc(pager.Pages(), isOurs), "it has not come")
		})
	})
	return time.Since(sent).Seconds(), err
}
