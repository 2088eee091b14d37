package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clock"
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
