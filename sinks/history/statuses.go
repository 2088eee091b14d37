package history

import (
	"context"
	"errors"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// checkRunsEvery bounds how long a run counts as unfinished once it is ignored, of which no event tells.
	checkRunsEvery = 5 * time.Minute
	// verdictDelay is for a run that has ended, while the watcher still reads why.
	verdictDelay = time.Second
)

var _ extension.StatusKeeper = (*sink)(nil)

// WriteStatuses stores them as they are given.
func (s *sink) WriteStatuses(ctx context.Context, leader extension.Leader, statuses []event.Status) (refused []event.SeriesKey, err error) {
	err = s.attempt(ctx, func(ctx context.Context) (err error) {
		refused, err = s.store.WriteStatuses(ctx, leader, statuses)
		return err
	})
	if errors.Is(err, extension.ErrStatusesLost) {
		s.log.Warn("the history is older than what was written to it, as after a restore; every status is written again")
		chans.Notify(s.reportNow)
	} else {
		s.statusFailures.note(ctx, err)
	}
	return refused, err
}

// Reconcile closes the series that the watcher lacks, and then keeps the unfinished runs in step with it.
func (s *sink) Reconcile(ctx context.Context, leader extension.Leader, source event.StatusSource, touch func([]event.SeriesKey)) {
	failures := failureLog{sink: s, message: "the history cannot be compared with the cluster"}
	for hasClosed := false; ctx.Err() == nil; {
		var err error
		if !hasClosed {
			err = s.store.EachKnownSeries(ctx, leader, func(keys []event.SeriesKey) { touch(forgotten(source, keys)) })
			hasClosed = err == nil
		}
		if err == nil {
			err = s.checkRuns(ctx, leader, source, touch)
		}
		failures.note(ctx, err)
		pause := checkRunsEvery
		if err != nil {
			pause = reportAgainAfter
		}
		clock.Sleep(ctx, pause)
	}
}

func forgotten(source event.StatusSource, keys []event.SeriesKey) (lacking []event.SeriesKey) {
	for _, status := range source.Statuses(keys) {
		if status.Forgotten {
			lacking = append(lacking, status.SeriesKey)
		}
	}
	return lacking
}

func (s *sink) checkRuns(ctx context.Context, leader extension.Leader, source event.StatusSource, touch func([]event.SeriesKey)) error {
	check, err := s.store.BeginRunCheck(ctx, leader)
	if err != nil {
		return err
	}
	for keys := range extension.SeriesInChunks(source) {
		needStatus, err := check.Confirm(ctx, source.UnfinishedRuns(keys))
		if err != nil {
			return err
		}
		touch(needStatus)
	}
	clock.Sleep(ctx, verdictDelay)
	if err := leader.AwaitEvents(ctx); err != nil {
		return err
	}
	return check.CloseRest(ctx)
}
