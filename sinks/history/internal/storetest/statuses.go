package storetest

import (
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Leader is one whose sink has no match.
func Leader(cluster, instance string) extension.Leader {
	return extension.Leader{Cluster: cluster, Instance: instance, Matches: func(*event.Status) bool { return true }}
}

// Status gives the event's series this state, as of now. If that is trouble, the event is its cause.
func Status(e event.Event, state event.State) event.Status {
	s := event.Status{
		Cluster: e.Data.Cluster, SeriesKey: e.Data.SeriesKey(), Revision: time.Now().UnixMicro(), State: state,
		ConsecutiveFailures: e.Data.Series.ConsecutiveFailures, Recurring: e.Data.CronJob != nil,
	}
	if cronJob := e.Data.CronJob; cronJob != nil {
		s.Schedule = cronJob.Schedule
	}
	if job := e.Data.Job; job != nil {
		s.LastRun = &event.Run{UID: job.UID, Name: job.Name, Outcome: job.Outcome, CreatedAt: job.CreatedAt, StartedAt: job.StartedAt, FinishedAt: job.FinishedAt}
		if job.Outcome == event.OutcomeUnfinished {
			s.Running = 1
		}
	}
	if e.IsSuccess() {
		s.LastSuccessAt = e.Time
	}
	if state.IsTrouble() {
		s.Since, s.Trouble = e.Time, &e
		s.Alert = &event.Alert{
			ID: "alert-of-" + s.Name, Cluster: s.Cluster, Namespace: s.Namespace, Series: event.AlertSeries{Kind: s.Kind, Name: s.Name},
			State: state, Summary: e.Data.Summary, Since: e.Time,
		}
	}
	return s
}

// Forgotten is the status of the event's series once the watcher knows nothing of it.
func Forgotten(e event.Event) event.Status {
	return event.Status{Cluster: e.Data.Cluster, SeriesKey: e.Data.SeriesKey(), Revision: time.Now().UnixMicro(), State: event.StateUnknown, Forgotten: true}
}

// Instance is the install for which WriteStatuses and Report write.
const Instance = "ops/jobherald"

// WriteStatuses takes those of one cluster. It ends the test unless all are stored.
func WriteStatuses(t testing.TB, s *store.Store, statuses ...event.Status) {
	t.Helper()
	if refused, err := s.WriteStatuses(t.Context(), Leader(statuses[0].Cluster, Instance), statuses); err != nil || len(refused) > 0 {
		t.Fatalf("%v are refused (%v)", refused, err)
	}
}

// WriteAs stores the event, and gives its series the state.
func WriteAs(t testing.TB, s *store.Store, e event.Event, state event.State) {
	t.Helper()
	Write(t, s, e)
	WriteStatuses(t, s, Status(e, state))
}

// Report says that the cluster's leader was in step at that time.
func Report(t testing.TB, s *store.Store, cluster string, at time.Time) {
	t.Helper()
	if err := s.Report(t.Context(), Leader(cluster, Instance), extension.Lag{}, at); err != nil {
		t.Fatal(err)
	}
}
