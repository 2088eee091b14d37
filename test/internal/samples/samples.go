// Package samples makes up a week of runs, so that the demo's page has something to show.
// They are all in the cluster "samples", and every Job has the label sample=true.
package samples

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/watcher/event"
)

// Cluster marks the samples wherever the page shows them.
const Cluster = "samples"

// Rows are what a history sink would have stored.
type Rows struct {
	Events     []event.Event
	Deliveries []historydb.Delivery
	Statuses   []event.Status
}

// Week ends at now. Whatever the hour, each series ends in the same state.
func Week(now time.Time) Rows {
	var rows Rows
	for i, s := range allSeries {
		w := writer{Rows: &rows, series: s, now: now.UTC().Truncate(time.Second), random: rand.New(rand.NewPCG(1, uint64(i)))}
		w.write()
	}
	slices.SortStableFunc(rows.Events, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
	return rows
}

// Save makes the database if need be.
func (rows Rows) Save(ctx context.Context, db historydb.DB) error {
	if err := historydb.Write(ctx, db, rows.Events, rows.Statuses...); err != nil {
		return err
	}
	return historydb.WriteDeliveries(ctx, db, rows.Deliveries)
}

// writer makes up the runs of one series.
type writer struct {
	*Rows
	series
	now         time.Time
	random      *rand.Rand
	streak      int
	hasMissed   bool
	lastSuccess time.Time
	// lastOfRun is the latest event about a Job. failingSince is the first failure of the latest streak, and lastFailure its last.
	lastOfRun, lastFailure event.Event
	failingSince           time.Time
}

func (w *writer) write() {
	schedule, err := cron.ParseStandard(w.schedule)
	if err != nil {
		panic(err)
	}
	var starts []time.Time
	for at := schedule.Next(w.now.AddDate(0, 0, -7)); at.Add(2 * w.usual).Before(w.now.Add(-w.idle)); at = schedule.Next(at) {
		starts = append(starts, at)
	}
	for i, at := range starts {
		ago := len(starts) - 1 - i
		cause := w.failures[ago]
		mayFlake := cause == nil && w.flaky != nil && ago > 30
		if mayFlake && w.random.IntN(30) == 0 {
			cause = w.flaky
		}
		if slices.Contains(w.missed, ago) {
			w.hasMissed = true
			w.aboutCronJob(event.CronJobMissed, at, "did not start its run of "+at.Format(time.RFC3339))
			continue
		}
		growth := 1 + w.growth*float64(i)/float64(len(starts))
		took := time.Duration(float64(w.usual) * growth * (0.88 + 0.24*w.random.Float64()))
		w.finish(w.start(at), took.Truncate(time.Second), cause)
	}
	if w.last != nil {
		w.last(w)
	}
	w.Statuses = append(w.Statuses, w.status(schedule.Next(w.now)))
}

func (w *writer) status(next time.Time) event.Status {
	state, latest := cmp.Or(w.state, event.StateOK), w.Events[len(w.Events)-1]
	if state == event.StateFlapping {
		latest = w.lastFailure
	}
	status := historydb.StatusOf(latest, state)
	status.LastRun, status.ConsecutiveFailures, status.LastSuccessAt = historydb.StatusOf(w.lastOfRun, state).LastRun, w.streak, w.lastSuccess
	switch state {
	case event.StateFailing:
		status.Since, status.Alert.Since = w.failingSince, w.failingSince
	case event.StateFlapping:
		status.Since = latest.Time.Add(-100 * time.Minute)
		status.Alert.Since = status.Since
		status.Alert.Acknowledged = &event.Mark{By: "on-call", At: latest.Time.Add(3 * time.Minute), Comment: "The warehouse is being moved."}
	case event.StateStale:
		status.Also = []event.State{event.StateSuspended}
	case event.StateSuspended:
		status.Since = latest.Time
	}
	if isSuspended := state == event.StateSuspended || state == event.StateStale; w.kind == "" && !isSuspended {
		status.NextRunAt = next
	}
	return status
}

func (w *writer) data(summary string) event.Data {
	data := event.Data{
		Cluster: Cluster, Summary: summary,
		Series: &event.Series{Kind: cmp.Or(w.kind, event.SeriesCronJob), Name: w.name, ConsecutiveFailures: w.streak, LastSuccessAt: w.lastSuccess},
	}
	if w.kind == "" {
		data.CronJob = &event.CronJob{
			Namespace: w.namespace, Name: w.name, UID: "sample-" + w.name, Schedule: w.schedule, TimeZone: "UTC", ConsecutiveFailures: w.streak,
		}
	}
	return data
}

func (w *writer) aboutCronJob(eventType event.Type, at time.Time, what string) {
	data := w.data(fmt.Sprintf("CronJob %s/%s %s", w.namespace, w.name, what))
	w.Events = append(w.Events, event.New(fmt.Sprintf("sample-%s_%d", w.name, len(w.Events)), eventType, at, data))
}

// aboutJob adds an event, which the webhook "tracker" has taken. fill may be nil.
func (w *writer) aboutJob(eventType event.Type, at time.Time, job event.Job, what string, fill func(*event.Data)) event.Event {
	data := w.data(fmt.Sprintf("Job %s/%s %s", w.namespace, job.Name, what))
	data.Job = &job
	if fill != nil {
		fill(&data)
	}
	e := event.New(fmt.Sprintf("%s_%d", job.UID, len(w.Events)), eventType, at, data)
	w.Events, w.lastOfRun = append(w.Events, e), e
	w.tell(e, "tracker", "delivered", 1, "")
	return e
}

func (w *writer) tell(e event.Event, sink, state string, attempts int, reason string) {
	w.Deliveries = append(w.Deliveries, historydb.Delivery{
		Cluster: Cluster, UID: e.Data.Job.UID, EventID: e.ID, Sink: sink, State: state, Attempts: attempts,
		At: e.Time.Add(time.Duration(attempts*attempts) * time.Second), Reason: reason, To: map[string]string{"slack": "#" + w.namespace}[sink],
	})
}

func (w *writer) start(at time.Time) event.Job {
	name := fmt.Sprint(w.name, "-", at.Unix()/60)
	job := event.Job{
		Namespace: w.namespace, Name: name, UID: "sample-" + name, Labels: map[string]string{"sample": "true", "team": w.namespace},
		Outcome: event.OutcomeUnfinished, CreatedAt: at, StartedAt: at, Active: 1,
	}
	w.aboutJob(event.JobStarted, at, job, "started", nil)
	return job
}

func (w *writer) finish(job event.Job, took time.Duration, failure *failure) {
	if failure != nil {
		took = (took * time.Duration(failure.atPercent) / 100).Truncate(time.Second)
	}
	end := job.StartedAt.Add(took)
	job.FinishedAt, job.DurationSeconds, job.Active = end, new(int64(took.Seconds())), 0
	if failure != nil {
		w.fail(job, took, *failure)
		return
	}
	hasRecovered := w.kind == "" && (w.streak > 0 || w.hasMissed)
	job.Outcome, job.Succeeded, w.streak, w.hasMissed, w.lastSuccess = event.OutcomeSucceeded, 1, 0, false, end
	w.aboutJob(event.JobSucceeded, end, job, fmt.Sprint("succeeded after ", took), func(d *event.Data) { d.Result = w.result })
	if hasRecovered {
		w.aboutCronJob(event.CronJobRecovered, end, "recovered")
	}
}

func (w *writer) fail(job event.Job, took time.Duration, f failure) {
	f.Pod, f.Container, f.Node = job.Name+"-x7k2p", "main", fmt.Sprint("node-", 1+w.random.IntN(5))
	job.Outcome, job.Failed = event.OutcomeFailed, 1
	w.streak++
	e := w.aboutJob(event.JobFailed, job.FinishedAt, job, fmt.Sprintf("failed after %s: %s", took, f.words), func(d *event.Data) {
		d.Reason, d.Cause = "BackoffLimitExceeded", &f.Cause
	})
	w.tell(e, "slack", "delivered", 1, "")
	w.lastFailure = e
	if w.streak == 1 {
		w.failingSince = e.Time
		w.tell(e, "pager", "held", 0, "afterFailures is 2, and this is failure 1 in a row")
		return
	}
	w.tell(e, "pager", "delivered", 3, "503 Service Unavailable")
	w.tell(e, "mail", "dead", 1, "550 5.1.1 no such mailbox")
}
