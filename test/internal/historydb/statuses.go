package historydb

import (
	"context"
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/watcher/event"
)

// StatusOf gives the series of an event this state. If that is trouble, the event is its cause.
func StatusOf(e event.Event, state event.State) event.Status {
	series := e.Data.Series
	s := event.Status{
		Cluster: e.Data.Cluster, SeriesKey: e.Data.SeriesKey(), State: state, Recurring: true,
		ConsecutiveFailures: series.ConsecutiveFailures, LastSuccessAt: series.LastSuccessAt,
	}
	if cronJob := e.Data.CronJob; cronJob != nil {
		s.Schedule, s.TimeZone = cronJob.Schedule, cronJob.TimeZone
	}
	if job := e.Data.Job; job != nil {
		s.LastRun = &event.Run{UID: job.UID, Name: job.Name, Outcome: job.Outcome, CreatedAt: job.CreatedAt, StartedAt: job.StartedAt, FinishedAt: job.FinishedAt}
		if job.Outcome == event.OutcomeUnfinished {
			s.Running = 1
		}
	}
	if state.IsTrouble() {
		s.Since, s.Trouble = e.Time, &e
		s.Alert = &event.Alert{
			ID: s.Name, Cluster: s.Cluster, Namespace: s.Namespace, Series: event.AlertSeries{Kind: s.Kind, Name: s.Name},
			State: state, Summary: e.Data.Summary, Since: e.Time,
		}
	}
	return s
}

// someStatuses is a source that adds to what a database has, and so never lets the history close anything.
type someStatuses struct {
	all      []event.Status
	revision int64
	done     <-chan struct{}
}

func (s someStatuses) SeriesKeys() (keys []event.SeriesKey) {
	for _, status := range s.all {
		keys = append(keys, status.SeriesKey)
	}
	return keys
}

func (s someStatuses) Statuses(keys []event.SeriesKey) []event.Status {
	statuses := make([]event.Status, len(keys))
	for i, key := range keys {
		if found := slices.IndexFunc(s.all, func(status event.Status) bool { return status.SeriesKey == key }); found >= 0 {
			statuses[i] = s.all[found]
			statuses[i].Revision = s.revision
		}
	}
	return statuses
}

// UnfinishedRuns answers only when it is too late to close the others.
func (s someStatuses) UnfinishedRuns([]event.SeriesKey) []event.UnfinishedRun {
	<-s.done
	return nil
}

func (s someStatuses) awaitStored(ctx context.Context, db DB) error {
	return await.Until(ctx, "the statuses", func() error {
		stored, err := Query[string](ctx, db, fmt.Sprintf(`SELECT name FROM series WHERE status LIKE '%%"revision":%d,%%'`, s.revision))
		if err != nil {
			return err
		}
		return await.That(len(stored) == len(s.all), "it has those of %v", stored)
	})
}
