package kv

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/watcher/event"
)

// restatedSuffix ends the ID of an event that stands for one which the bucket has lost, or never had.
const restatedSuffix = "_restated"

// stored is as much of an event as its place among its run's takes.
type stored struct {
	ID   string
	Type event.Type
	Time time.Time
	Data struct{ Cause struct{ LogTail string } }
}

func (s stored) lacksLogOf(e *event.Event) bool {
	return s.Data.Cause.LogTail == "" && e.Data.Cause != nil && e.Data.Cause.LogTail != ""
}

func storedIn(entry jetstream.KeyValueEntry) (s stored) {
	_ = json.Unmarshal(entry.Value(), &s) // a value that is no event comes before all that are
	return s
}

// stage orders a run's events. job.deleted has the outcome too, and so stands in for a verdict that is missing.
func (s stored) stage() int {
	switch {
	case s.Type.IsVerdict():
		return 3
	case s.Type == event.JobDeleted:
		return 2
	case s.ID == "" || strings.HasSuffix(s.ID, restatedSuffix):
		return 0
	}
	return 1
}

func (s stored) replaces(earlier stored) bool {
	if earlier.Type.IsVerdict() {
		return false
	}
	return cmp.Or(cmp.Compare(s.stage(), earlier.stage()), s.Time.Compare(earlier.Time)) >= 0
}

// KeyOf is empty for an event about a CronJob. A test event has a key, so that it shows whether the sink may write there.
func KeyOf(e *event.Event) string {
	switch job := e.Data.Job; {
	case job != nil:
		return runKey(e.Data.Cluster, job.Namespace, job.Name, job.RunUID())
	case e.Type == event.CheckTest:
		return "test." + Token(e.Data.Cluster)
	}
	return ""
}

// PutEvent writes an event that has a key, and whose JSON is body, unless that key has a later one or a verdict.
func PutEvent(ctx context.Context, bucket jetstream.KeyValue, e *event.Event, body []byte) error {
	_, err := change(ctx, bucket, KeyOf(e), body, func(entry jetstream.KeyValueEntry) edit {
		if entry == nil {
			return put
		}
		switch earlier := storedIn(entry); {
		case earlier.ID == e.ID && earlier.Type == e.Type && earlier.lacksLogOf(e): // KeepOpen has taken it from an alert
			return put
		case earlier.ID == e.ID:
			return keep
		case stored{ID: e.ID, Type: e.Type, Time: e.Time}.replaces(earlier):
			return put
		}
		return keep
	})
	return err
}

// OpenRuns returns an event for each run that is unfinished, or whose failure is the trouble of one of the statuses.
func OpenRuns(statuses []event.Status, unfinished []event.UnfinishedRun) (events []event.Event) {
	stuck := map[string]*event.Event{}
	for i := range statuses {
		switch e := statuses[i].Trouble; {
		case e == nil || e.JobUID() == "" || e.Data.Job.CreatedAt.IsZero(): // it may stand for a streak, and for no one run
		case e.Type == event.JobFailed, e.Type == event.JobLost:
			events = append(events, *e)
		case e.Type == event.JobStuck:
			stuck[e.RunUID()] = e
		}
	}
	for _, run := range unfinished {
		eventType := event.JobStarted
		if run.IsQueued {
			eventType = event.JobSuspended
		}
		e := event.New(run.Job.RunUID()+restatedSuffix, eventType, cmp.Or(run.Job.StartedAt, run.Job.CreatedAt), run.Data)
		if trouble := stuck[e.RunUID()]; trouble != nil && run.IsStuck {
			e = *trouble
		}
		events = append(events, e)
	}
	return events
}

// KeepOpen gives an open run a key if it has none, or only an earlier event. It writes a value that is older than renewAfter again, so that it does not expire.
func KeepOpen(ctx context.Context, bucket jetstream.KeyValue, e *event.Event, renewAfter time.Duration) (isNew bool, err error) {
	body, err := json.Marshal(e)
	if err != nil {
		return false, err
	}
	var expiring jetstream.KeyValueEntry
	revision, err := change(ctx, bucket, KeyOf(e), body, func(entry jetstream.KeyValueEntry) edit {
		if entry == nil || e.Type.IsVerdict() && !storedIn(entry).Type.IsVerdict() {
			return put
		}
		if renewAfter > 0 && time.Since(entry.Created()) > renewAfter {
			expiring = entry
		}
		return keep
	})
	if err != nil || expiring == nil {
		return revision > 0, err
	}
	_, err = change(ctx, bucket, expiring.Key(), expiring.Value(), func(entry jetstream.KeyValueEntry) edit {
		if entry == nil || entry.Revision() == expiring.Revision() {
			return put
		}
		return keep
	})
	return false, err
}
