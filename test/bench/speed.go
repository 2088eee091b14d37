package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// writers is enough to keep the API server busy.
	writers        = 16
	steadyInterval = time.Second / 4
	slowReply      = 50 * time.Millisecond
)

// comparison is one set of failures, seen by the daemon and the floor at once.
type comparison struct {
	// ours and floor are the milliseconds from each Job's status write to its event.
	ours, floor   []float64
	seconds, peak float64
	causeless     int
	load          load
}

// subject is the kind of work that fails in a comparison.
type subject struct {
	seed func(context.Context, []work) error
	// fail returns the time at which the run's status was sent.
	fail         func(context.Context, work) (time.Time, error)
	areWorkflows bool
}

func (b *bench) steadyJobs() subject { return subject{seed: b.reset, fail: b.fail} }

// sendTimes holds when each failure was written.
type sendTimes struct {
	mu  sync.Mutex
	all []sendTime
}

type sendTime struct {
	work
	at time.Time
}

func (s *sendTimes) fail(ctx context.Context, of subject, w work) error {
	at, err := of.fail(ctx, w)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, sendTime{w, at})
	return err
}

func (b *bench) compare(ctx context.Context, of subject, count int, pause time.Duration, in *inbox) (result comparison, err error) {
	all := newWork(b.unique(b.scenario), count)
	if err := of.seed(ctx, all); err != nil {
		return result, err
	}
	r, f, err := b.startBoth(ctx, in, of.areWorkflows)
	if err != nil {
		return result, err
	}
	for _, w := range all {
		in.expect(w, event.JobFailed)
		f.inbox.expect(w, event.JobFailed)
	}
	sent, began := new(sendTimes), time.Now()
	if err := spread(ctx, count, writers, pause, func(ctx context.Context, i int) error { return sent.fail(ctx, of, all[i]) }); err != nil {
		return result, err
	}
	result.seconds = time.Since(began).Seconds()
	if err := result.measure(ctx, r, f, began, sent); err != nil {
		return result, err
	}
	result.peak, err = r.finish(ctx)
	return result, err
}

// startBoth starts a fresh daemon and the floor, and opens their connections with a probe.
func (b *bench) startBoth(ctx context.Context, in *inbox, withWorkflows bool) (*replica, *floor, error) {
	r, err := b.startFresh(ctx, in)
	if err != nil {
		return nil, nil, err
	}
	f, err := b.startFloor(ctx, withWorkflows)
	if err != nil {
		return nil, nil, err
	}
	return r, f, b.probe(ctx, r)
}

// measure waits for the failures that were sent at these times.
func (c *comparison) measure(ctx context.Context, r *replica, f *floor, began time.Time, sent *sendTimes) (err error) {
	if err := f.inbox.await(ctx); err != nil {
		return fmt.Errorf("the floor: %w\n%s", err, f.Stderr.Tail())
	}
	if err := r.inbox.await(ctx); err != nil {
		return err
	}
	for _, s := range sent.all {
		c.ours = append(c.ours, r.inbox.failedAt(s.work).Sub(s.at).Seconds()*1000)
		c.floor = append(c.floor, f.inbox.failedAt(s.work).Sub(s.at).Seconds()*1000)
	}
	c.causeless = r.inbox.tally().causeless
	c.load, err = r.audit.loadSince(began)
	return err
}

// latency takes a feed that puts another sink in place of the inbox's webhook, or nil.
func (b *bench) latency(ctx context.Context, to string, feed func(context.Context, *inbox) error, medianTarget, tailTarget target) error {
	name := "4 Jobs a second to " + to
	return b.repeat(b.opts.runs, func(int) error {
		in := b.newInbox()
		if feed != nil {
			if err := feed(ctx, in); err != nil {
				return err
			}
		}
		result, err := b.compare(ctx, b.steadyJobs(), b.opts.steady, steadyInterval, in)
		if err == nil {
			b.report.add(name+": median", "ms", median(result.ours), median(result.floor), medianTarget)
			b.report.add(name+": p99", "ms", percentile(result.ours, 99), percentile(result.floor, 99), tailTarget)
			b.report.addLoad(name, result.load)
		}
		return err
	})
}

func (b *bench) burst(ctx context.Context, count, runs int) error {
	name := fmt.Sprintf("%d Jobs fail at once", count)
	return b.repeat(runs, func(int) error {
		result, err := b.compare(ctx, subject{seed: b.reset, fail: b.failFast}, count, 0, b.newInbox())
		if err == nil {
			b.report.add(name+": slowest", "ms", slices.Max(result.ours), slices.Max(result.floor), atMost(1000).or(within(2)))
			b.report.add(name+": median", "ms", median(result.ours), median(result.floor), target{})
			b.report.add(name+": the API server took", "Jobs/s", float64(count)/result.seconds, none, target{})
			b.report.add(name+": verdicts without a cause", "", float64(result.causeless), none, target{})
			b.report.add(name+": peak RSS", "MiB", result.peak, none, target{})
			b.report.addLoad(name, result.load)
		}
		return err
	})
}

// slow times the draining of a backlog, because the API server yields fewer events a second than the target.
// Each Job is deleted as it fails, which gives it two events that could overtake each other.
func (b *bench) slow(ctx context.Context, count, runs int) error {
	name := fmt.Sprintf("%d Jobs fail, to a receiver that takes %s", count, slowReply)
	return b.repeat(runs, func(int) error {
		all, in, open := newWork(b.unique(b.scenario), count), b.newInbox(), make(chan struct{})
		in.admitBy(func(ctx context.Context) bool {
			select {
			case <-open:
			case <-ctx.Done():
			}
			return clock.Sleep(ctx, slowReply)
		})
		if err := b.reset(ctx, all); err != nil {
			return err
		}
		r, err := b.startFresh(ctx, in)
		if err != nil {
			return err
		}
		began := time.Now()
		if err := spread(ctx, count, 4, 0, func(ctx context.Context, i int) error {
			in.expect(all[i], event.JobFailed, event.JobDeleted)
			return b.failAndDelete(ctx, all[i])
		}); err != nil {
			return err
		}
		if err := r.Until(ctx, "the backlog", func() error {
			depth, err := r.Metric(ctx, "jobherald_queue_depth")
			return errors.Join(err, await.That(int(depth) >= 2*count, "it has %.0f of %d events", depth, 2*count))
		}); err != nil {
			return err
		}
		opened := time.Now()
		close(open)
		if err := in.await(ctx); err != nil {
			return err
		}
		b.report.add(name+": rate", "events/s", float64(2*count)/time.Since(opened).Seconds(), none, atLeast(500))
		b.report.add(name+": verdicts without a cause", "", float64(in.tally().causeless), none, target{})
		l, loadErr := r.audit.loadSince(began)
		peak, err := r.finish(ctx)
		err = errors.Join(loadErr, err)
		if err == nil {
			b.report.add(name+": peak RSS", "MiB", peak, none, target{})
			b.report.addLoad(name, l)
		}
		return err
	})
}
