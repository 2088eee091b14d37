package main

import (
	"context"
	"errors"
	"time"

	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/postgres"

	"github.com/jobherald/jobherald/watcher/event"
)

// mostAlerts is how many an instance holds.
const mostAlerts = 16_000

// everyLimit has a leader hold all that the manual allows at once, and then has a new leader load it. There are as many unfinished Jobs as the chart
// is sized for, and as many alerts as fit. Six sinks for people are behind with those, and a webhook, NATS and the history are down, with full backlogs.
func (b *bench) everyLimit(ctx context.Context) error {
	const name = "Every limit at once"
	if err := b.reset(ctx, newWork(b.unique(b.scenario), b.opts.running)); err != nil {
		return err
	}
	instance, in, down := b.unique(b.scenario), b.newInbox(), startInbox()
	down.Close()
	bus, _, busErr := b.startNATS()
	database, databaseErr := postgres.New(ctx)
	if err := errors.Join(busErr, databaseErr); err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, func() { _ = database.Close() })
	url, urlErr := database.NewDatabase(ctx)
	in.sink += ", " + down.sinkWith("name: down") + ", " + bus.KVSink("bus") + ", " + historydb.DB{Postgres: url}.Sink("history")
	in.watch = "learnDurations: true"
	p, err := b.addPeople(ctx, in)
	if err := errors.Join(urlErr, err); err != nil {
		return err
	}
	r, err := b.startReplica(ctx, instance, in)
	if err != nil {
		return err
	}
	bus.Stop()
	database.Stop()
	// Each Job gives three events, and the rest of them fill the backlogs and the series.
	failures, total := b.opts.scaled(mostAlerts), b.opts.scaled(fullBacklog/3+1000)
	all := newWork(b.unique(b.scenario), 2*total)
	for done := 0; done < total && err == nil; done += failuresAtOnce {
		err = errors.Join(spread(ctx, min(total-done, failuresAtOnce), 4, scatteredInterval, func(ctx context.Context, i int) error {
			w, ending, verdict := all[2*(done+i)].createdAt(time.Now()), succeeded, event.JobSucceeded
			if done+i >= total-failures {
				ending, verdict = failed, event.JobFailed
			}
			in.expect(w, event.JobStarted, verdict, event.JobDeleted)
			if err := b.etcd.commitEach(ctx, b.putBoth(w, running)...); err != nil {
				return err
			}
			return b.endAndDelete(ctx, w, ending)
		}), in.await(ctx))
	}
	if err != nil {
		return err
	}
	return b.finishTwiceWithAlerts(ctx, name, instance, r, p, target{})
}
