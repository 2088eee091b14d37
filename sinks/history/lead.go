package history

import (
	"context"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/extension"
)

const (
	pruneEvery = 10 * time.Minute
	// reportAgainAfter is short, so that the page soon learns that an outage is over.
	reportAgainAfter = 2 * time.Second
	// pruneRest is how many times the length of a step the database is then left to the events.
	pruneRest = 3
)

// Lead reports that the cluster is being watched, and prunes, until ctx ends.
func (s *sink) Lead(ctx context.Context, leader extension.Leader) {
	var running sync.WaitGroup
	running.Go(func() { s.report(ctx, leader) })
	running.Go(func() { s.prune(ctx, leader.Cluster) })
	running.Wait()
}

func (s *sink) report(ctx context.Context, leader extension.Leader) {
	report := func(ctx context.Context) error { return s.store.Report(ctx, leader.Cluster, time.Now()) }
	failures := failureLog{sink: s, message: "the history cannot be written"}
	for ctx.Err() == nil {
		pause := reportAgainAfter
		if lag := leader.Lag(); !lag.IsBlind && !lag.IsBehind {
			err := s.attempt(ctx, report)
			failures.note(ctx, err)
			if err == nil {
				pause = store.ReportEvery
			}
		}
		clock.Sleep(ctx, pause)
	}
}

func (s *sink) prune(ctx context.Context, cluster string) {
	failures := failureLog{sink: s, message: "the history cannot be pruned"}
	for ctx.Err() == nil {
		began, more := time.Now(), false
		failures.note(ctx, s.attempt(ctx, func(ctx context.Context) (err error) {
			more, err = s.store.Prune(ctx, cluster, s.keep, began)
			return err
		}))
		pause := pruneEvery
		if more {
			pause = pruneRest * time.Since(began)
		}
		clock.Sleep(ctx, pause)
	}
}

// failureLog logs the first of the failures in a row.
type failureLog struct {
	sink      *sink
	message   string
	isFailing bool
}

func (f *failureLog) note(ctx context.Context, err error) {
	isFirstFailure := err != nil && !f.isFailing
	if isFirstFailure && ctx.Err() == nil {
		f.sink.log.Warn(f.message, "err", f.sink.redact(err.Error()))
	}
	f.isFailing = err != nil
}
