package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/event"
)

// scatteredInterval is about what the API server takes in a burst.
const scatteredInterval = time.Second / 150

// unfinished starts cold, stops, has a Job fail, and starts a new leader from the saved state. That one then sees a tenth of the Jobs fail.
func (b *bench) unfinished(ctx context.Context, count, runs int, memory target) error {
	name := fmt.Sprintf("%d unfinished Jobs", count)
	return b.repeat(runs, func(int) error {
		all := newWork(b.unique(b.scenario), count+1)
		if err := b.reset(ctx, all); err != nil {
			return err
		}
		floor, err := b.measureFloorStart(ctx)
		if err != nil {
			return err
		}
		instance := b.unique(b.scenario)
		cold, err := b.measureStart(ctx, instance)
		if err != nil {
			return err
		}
		b.report.add(name+", cold: peak RSS", "MiB", cold.peak, floor.peak, memory)
		b.report.add(name+", cold: of that, pages of the binary", "MiB", cold.binary, none, target{})
		b.report.add(name+", cold: time", "s", cold.seconds, floor.seconds, target{})
		// Changes all over the state cost the most to save.
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		r, err := b.takeOver(ctx, name, instance, all[count])
		if err != nil {
			return err
		}
		l, loadErr := b.failSteadily(ctx, r, all[:count/10])
		peak, err := r.finish(ctx)
		err = errors.Join(loadErr, err)
		if err == nil {
			b.report.add(name+", from saved state: peak RSS", "MiB", peak, none, memory)
			b.report.addLoad(name+", as they fail", l)
		}
		return err
	})
}

func (b *bench) takeOver(ctx context.Context, name, instance string, endsInGap work) (*replica, error) {
	in := b.newInbox()
	in.expect(endsInGap, event.JobFailed)
	if _, err := b.fail(ctx, endsInGap); err != nil {
		return nil, err
	}
	r, err := b.startReplica(ctx, instance, in)
	if err != nil {
		return nil, err
	}
	if err := b.probe(ctx, r); err != nil {
		return nil, err
	}
	size, metricErr := r.Metric(ctx, "jobherald_ledger_size_bytes")
	seconds, err := b.secondsAfterLease(ctx, instance, in.failedAt(endsInGap))
	b.report.add(name+": a new leader is caught up", "s", seconds, none, atMost(5))
	b.report.add(name+": saved state", "KiB", size/1024, none, target{})
	return r, errors.Join(metricErr, err)
}

func (b *bench) secondsAfterLease(ctx context.Context, instance string, at time.Time) (float64, error) {
	lease, err := b.CoordinationV1().Leases(b.account.Namespace).Get(ctx, instance, metav1.GetOptions{})
	if err != nil {
		return none, err
	}
	return at.Sub(lease.Spec.AcquireTime.Time).Seconds(), nil
}

// failSteadily returns the load from the first failure until the last one is saved.
func (b *bench) failSteadily(ctx context.Context, r *replica, some []work) (load, error) {
	began := time.Now()
	if err := spread(ctx, len(some), writers, scatteredInterval, func(ctx context.Context, i int) error {
		r.inbox.expect(some[i], event.JobFailed)
		return b.etcd.commitEach(ctx, b.putEnd(some[i], failed)...)
	}); err != nil {
		return load{}, err
	}
	if err := b.probe(ctx, r); err != nil {
		return load{}, err
	}
	return r.audit.loadSince(began)
}

// largeJobs starts over running Jobs that are near the largest that the API server takes.
func (b *bench) largeJobs(ctx context.Context) error {
	if err := b.reset(ctx, nil); err != nil {
		return err
	}
	for _, w := range newWork(b.scenario, b.opts.large) {
		job := b.job(w, running)
		job.Annotations = map[string]string{"example.com/input": strings.Repeat(string(job.UID), 250_000/len(job.UID))}
		for i := range 2000 {
			job.Labels[fmt.Sprintf("example.com/label-%04d", i)] = string(uidOf(fmt.Sprint(w.name, i)))
		}
		if err := b.etcd.commitEach(ctx, putJob(job), putPod(b.pod(w, running))); err != nil {
			return err
		}
	}
	if err := b.awaitCaches(ctx); err != nil {
		return err
	}
	return b.repeat(b.opts.runs, func(int) error {
		floor, floorErr := b.measureFloorStart(ctx)
		s, err := b.measureStart(ctx, b.unique(b.scenario))
		err = errors.Join(floorErr, err)
		if err == nil {
			b.report.add(fmt.Sprintf("First start over %d large Jobs: peak RSS", b.opts.large), "MiB", s.peak, floor.peak, atMost(80))
		}
		return err
	})
}
