package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// outageLength is how long the receiver stays down once all the events wait.
const outageLength = 2 * time.Second

// outage times the delivery of the failures that have waited for a receiver, which is quick once it is back.
// The time from its return includes what is left of the daemon's backoff.
func (b *bench) outage(ctx context.Context) error {
	name := fmt.Sprintf("%d events wait for a quick receiver", b.opts.waiting)
	return b.repeat(b.opts.runs, func(int) error {
		all, in := newWork(b.unique(b.scenario), b.opts.waiting), b.newInbox()
		in.admitBy(func(context.Context) bool { return false })
		if err := b.reset(ctx, all); err != nil {
			return err
		}
		r, err := b.startFresh(ctx, in)
		if err != nil {
			return err
		}
		if err := spread(ctx, len(all), 4, 0, func(ctx context.Context, i int) error {
			in.expect(all[i], event.JobFailed)
			return b.etcd.commitEach(ctx, putPod(b.pod(all[i], failed)), putJob(b.job(all[i], failed)))
		}); err != nil {
			return err
		}
		if err := r.awaitCounted(ctx, event.JobFailed, len(all)); err != nil {
			return err
		}
		clock.Sleep(ctx, outageLength)
		back, firstTaken := time.Now(), sync.OnceValue(time.Now)
		in.admitBy(func(context.Context) bool {
			firstTaken()
			return true
		})
		if _, err := r.finish(ctx); err != nil {
			return err
		}
		b.report.add(name+": from the first to the last", "s", in.lastArrival().Sub(firstTaken()).Seconds(), none, atMost(3))
		b.report.add(name+": from its return to the last", "s", in.lastArrival().Sub(back).Seconds(), none, target{})
		return nil
	})
}
