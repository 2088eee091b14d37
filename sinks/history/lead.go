package history

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/extension"
)

const (
	pruneEvery  = 10 * time.Minute
	rivalsEvery = 10 * time.Second
	// reportAgainAfter is short, so that the page soon learns that an outage is over.
	reportAgainAfter = 2 * time.Second
	// lagEvery is how often the leader asks itself whether it has news to report.
	lagEvery = 250 * time.Millisecond
	// pruneRest is how many times the length of a step the database is then left to the events.
	pruneRest = 3
)

// Lead reports that the cluster is being watched, and prunes, until ctx ends.
func (s *sink) Lead(ctx context.Context, leader extension.Leader) {
	var running sync.WaitGroup
	running.Go(func() { s.report(ctx, leader) })
	running.Go(func() { s.warnOfRivals(ctx, leader.Cluster) })
	running.Go(func() { s.prune(ctx, leader.Cluster) })
	running.Wait()
}

// report also writes each change of the lag at once.
func (s *sink) report(ctx context.Context, leader extension.Leader) {
	failures := failureLog{sink: s, message: "the history cannot be written"}
	var reported extension.Lag
	for due := (time.Time{}); ctx.Err() == nil; {
		if lag := leader.Lag(); lag != reported || !time.Now().Before(due) {
			at := time.Now()
			if !lag.IsBehind { // a reader then takes all before that time for stored
				at = at.Add(-leader.LongestWait())
			}
			err := s.attempt(ctx, func(ctx context.Context) error { return s.store.Report(ctx, leader, lag, at) })
			failures.note(ctx, err)
			reported, due = lag, time.Now().Add(store.ReportEvery)
			if err != nil {
				due = time.Now().Add(reportAgainAfter)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(lagEvery):
		case <-s.reportNow:
			due = time.Time{}
		}
	}
}

// warnOfRivals logs once each time that installs begin to write the same series.
func (s *sink) warnOfRivals(ctx context.Context, cluster string) {
	for hasWarned := false; ctx.Err() == nil; clock.Sleep(ctx, rivalsEvery) {
		var notices []store.Notice
		err := s.attempt(ctx, func(ctx context.Context) (err error) {
			notices, err = s.store.Notices(ctx, store.Scope{Cluster: cluster, AllNamespaces: true}, time.Now(), time.Time{})
			return err
		})
		if err != nil { // the reports meet the same, and log it
			continue
		}
		i := slices.IndexFunc(notices, func(n store.Notice) bool { return n.Reason == store.NoticeSharedSeries })
		if i >= 0 && !hasWarned {
			s.log.Warn("two installs write the same series to the history", "detail", notices[i].Message)
		}
		hasWarned = i >= 0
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
