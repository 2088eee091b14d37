package tracker

import (
	"context"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/metrics"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// Listener takes what a leader gives out. Its methods are called under the Tracker's lock, so they must neither wait nor call it.
type Listener interface {
	// Accept takes an event, with its series' alert if it bears on that.
	Accept(notice event.Notice)
	// Update takes an alert that has changed without an event.
	Update(alert *event.AlertDetail)
	// CaughtUp takes every open alert, once in a term, when the feeds have caught up. Follow comes next.
	CaughtUp(alerts []*event.AlertDetail)
	// Follow takes the source of the statuses, and Touch names those that may have changed.
	Follow(source event.StatusSource)
	Touch(keys []event.SeriesKey)
	// AlertsOn reports whether a sink for people wants the event.
	AlertsOn(e *event.Event) bool
}

// NewLeader returns a Tracker that also keeps the alerts and the status of each series. Call Begin before Run.
func (e *Env) NewLeader(ctx context.Context, saved state.State, listener Listener) *Tracker {
	t := e.newTracker(ctx, saved, listener.Accept, evaluator.Options{KeepsStatus: true, AlertsOn: listener.AlertsOn})
	t.listener = listener
	return t
}

// Begin puts the marks in force, and takes over the alerts that an earlier format kept for each sink.
func (t *Tracker) Begin(migrated []event.Notice, marks *status.Marks) {
	t.SetMarks(marks)
	t.update(func() evaluator.Output { return t.Evaluator.Begin(migrated, time.Now()) })
}

// SetMarks costs next to nothing if they are the ones in force. One goroutine at a time may call it.
func (t *Tracker) SetMarks(marks *status.Marks) {
	if marks != t.marks {
		t.marks = marks
		t.update(func() evaluator.Output { return t.Evaluator.SetMarks(marks, time.Now()) })
	}
}

// publishAlert passes on an alert that has changed without an event. The log is the lasting record of who resolved it.
func (t *Tracker) publishAlert(alert *event.AlertDetail) {
	if end := alert.End; end != nil && end.Data.Reason == event.EndedResolved {
		t.Log.Info("an alert has been resolved by hand", "id", alert.ID, "series", alert.Key().String(), "summary", end.Data.Summary)
	}
	t.listener.Update(alert)
}

// publishStatus needs the lock.
func (t *Tracker) publishStatus(out *evaluator.Output) {
	if len(out.Touched) > 0 {
		t.listener.Touch(out.Touched)
	}
	if out.CaughtUp {
		t.listener.CaughtUp(t.Evaluator.Alerts())
		t.listener.Follow(source{t})
	}
	if out.Evicted > 0 {
		t.Log.Warn("too many series are in trouble; some alerts of the namespace that has most have expired", "count", out.Evicted)
	}
}

// LeaderStatus is for a scrape of the metrics.
func (t *Tracker) LeaderStatus() metrics.LeaderStatus {
	status := metrics.LeaderStatus{FailingWatches: t.countFailingWatches(), Alerts: map[metrics.AlertLabels]int{}}
	t.Locked(func() {
		status.Series, status.Recurring = t.Evaluator.Gauges(time.Now()), t.Evaluator.Recurring(time.Now())
		for _, alert := range t.Evaluator.Alerts() {
			status.Alerts[metrics.AlertLabels{Namespace: alert.Namespace, State: alert.State}]++
		}
	})
	return status
}

// keysPerLock keeps a reader of many statuses from holding up the events.
const keysPerLock = 100

// source implements [event.StatusSource].
type source struct{ *Tracker }

func (s source) SeriesKeys() (keys []event.SeriesKey) {
	s.Locked(func() { keys = s.Evaluator.SeriesKeys(time.Now()) })
	return keys
}

func (s source) Statuses(keys []event.SeriesKey) []event.Status {
	statuses := make([]event.Status, 0, len(keys))
	s.each(keys, func(key event.SeriesKey, now time.Time) { statuses = append(statuses, s.Evaluator.Status(key, now)) })
	return statuses
}

func (s source) UnfinishedRuns(keys []event.SeriesKey) (runs []event.UnfinishedRun) {
	s.each(keys, func(key event.SeriesKey, now time.Time) { runs = append(runs, s.Evaluator.UnfinishedRuns(key, now)...) })
	return runs
}

func (s source) each(keys []event.SeriesKey, read func(event.SeriesKey, time.Time)) {
	for some := range slices.Chunk(keys, keysPerLock) {
		s.update(func() evaluator.Output {
			now := time.Now()
			for _, key := range some {
				read(key, now)
			}
			return evaluator.Output{}
		})
	}
}
