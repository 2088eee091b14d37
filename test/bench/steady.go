package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	churnInterval = time.Second / 20
	churnLife     = 2 * time.Second
	// flaps is a multiple of four, so that each quarter of the churn has the same share of outages.
	flaps = 16
)

func (b *bench) idle(ctx context.Context) error {
	if err := b.reset(ctx, newWork(b.scenario, b.opts.steady)); err != nil {
		return err
	}
	r, err := b.startFresh(ctx, b.newInbox())
	if err != nil {
		return err
	}
	l, err := r.idleLoad(ctx, b.opts.idle)
	if err != nil {
		return err
	}
	name := fmt.Sprint("Idle for ", b.opts.idle)
	b.report.add(name+": API reads", "", float64(len(l.reads)), none, atMost(0))
	b.report.add(name+": lists of its chunks a minute", "", l.chunkLists/l.seconds*60, none, atMost(6))
	b.report.add(name+": API writes a minute", "", l.writes/l.seconds*60, none, atMost(3))
	_, err = r.finish(ctx)
	return err
}

func (r *replica) idleLoad(ctx context.Context, length time.Duration) (load, error) {
	began := time.Now()
	if !clock.Sleep(ctx, length) {
		return load{}, ctx.Err()
	}
	return r.audit.loadSince(began)
}

// gauge is one of the daemon's metrics, over time.
type gauge struct {
	name, metric, unit string
	perUnit            float64
	samples            []float64
}

// churn has Jobs come and go, while the sink is down for a quarter of each flap.
func (b *bench) churn(ctx context.Context) error {
	if err := b.reset(ctx, nil); err != nil {
		return err
	}
	in := b.newInbox()
	r, err := b.startFresh(ctx, in)
	if err != nil {
		return err
	}
	began, flap := time.Now(), b.opts.churn/flaps
	in.admitBy(func(context.Context) bool {
		since := time.Since(began)
		return since%flap >= flap/4 || since > b.opts.churn
	})
	gauges := []*gauge{
		{name: "heap", metric: "go_memstats_heap_inuse_bytes", unit: "MiB", perUnit: 1 << 20},
		{name: "goroutines", metric: "go_goroutines", perUnit: 1},
		{name: "saved state", metric: "jobherald_ledger_size_bytes", unit: "KiB", perUnit: 1 << 10},
	}
	samples := flaps * max(int(flap/time.Second), 1)
	group, churning := errgroup.WithContext(ctx)
	group.Go(func() error { return b.createAndDeleteJobs(churning, in) })
	group.Go(func() error {
		return spread(churning, samples, 1, b.opts.churn/time.Duration(samples), func(ctx context.Context, _ int) error {
			for _, g := range gauges {
				value, err := r.Metric(ctx, g.metric)
				if err != nil {
					return err
				}
				g.samples = append(g.samples, value/g.perUnit)
			}
			return nil
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	name := fmt.Sprintf("%s of churn", b.opts.churn)
	// The first quarter is left out: in it, the memory of the last minute's Jobs is still filling.
	for _, g := range gauges {
		b.report.add(fmt.Sprintf("%s: %s in the last quarter, against the second", name, g.name), g.unit,
			median(g.samples[samples*3/4:]), median(g.samples[samples/4:samples/2]), within(1.1))
	}
	l, loadErr := r.audit.loadSince(began)
	peak, err := r.finish(ctx)
	err = errors.Join(loadErr, err)
	if err == nil {
		b.report.add(name+": peak RSS", "MiB", peak, none, target{})
		b.report.addLoad(name, l)
	}
	return err
}

func (b *bench) createAndDeleteJobs(ctx context.Context, in *inbox) error {
	all := newWork(b.scenario, int(b.opts.churn/churnInterval))
	verdicts := [phases]event.Type{succeeded: event.JobSucceeded, failed: event.JobFailed}
	return spread(ctx, len(all), 1000, churnInterval, func(ctx context.Context, i int) error {
		w := all[i].createdAt(time.Now())
		in.expect(w, event.JobStarted, verdicts[ending(i)], event.JobDeleted)
		if err := b.etcd.commitEach(ctx, b.putBoth(w, running)...); err != nil {
			return err
		}
		clock.Sleep(ctx, churnLife)
		return b.endAndDelete(ctx, w, ending(i))
	})
}
