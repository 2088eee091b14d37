// Package storetest makes stores and events for tests. Of this module it may import only store, extension and event.
package storetest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// SQLite returns an empty store in a new file.
func SQLite(t testing.TB) *store.Store {
	t.Helper()
	return Open(t, NewFile(t, filepath.Join(t.TempDir(), "history.db")))
}

// NewFile puts an empty history, with a key of its own, at path. It copies one, since the migration would take most of a test's time.
func NewFile(t testing.TB, path string) store.Options {
	t.Helper()
	empty, err := emptyFile()
	if err == nil {
		ownKey := fmt.Appendf(nil, "%X", sha256.Sum256([]byte(path)))
		err = os.WriteFile(path, bytes.ReplaceAll(empty.content, empty.key, ownKey), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return store.Options{SQLite: path}
}

type file struct{ content, key []byte }

var emptyFile = sync.OnceValues(func() (f file, err error) {
	dir, err := os.MkdirTemp("", "jobherald-storetest-")
	if err != nil {
		return f, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "history.db")
	s, err := store.New(store.Options{SQLite: path})
	if err != nil {
		return f, err
	}
	if err := errors.Join(s.Ping(context.Background()), s.Close()); err != nil {
		return f, err
	}
	f.content, err = os.ReadFile(path)
	f.key = regexp.MustCompile(`[0-9A-F]{64}`).Find(f.content)
	return f, err
})

// Postgres names the database at this URL.
func Postgres(url string) store.Options {
	return store.Options{Postgres: func() (string, error) { return url, nil }}
}

// Open returns a store that is closed when the test ends. It has not connected yet.
func Open(t testing.TB, opts store.Options) *store.Store {
	t.Helper()
	s, err := store.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Write ends the test on an error.
func Write(t testing.TB, s *store.Store, events ...event.Event) {
	t.Helper()
	if err := s.Write(t.Context(), events); err != nil {
		t.Fatal(err)
	}
}

// Record says that the sink has come to this state with the event, at the event's time.
func Record(e event.Event, sink string, state extension.RecordState) extension.Record {
	key := extension.RecordKey{Cluster: e.Data.Cluster, UID: e.Data.Job.UID, EventID: e.ID, Sink: sink}
	return extension.Record{RecordKey: key, State: state, Attempts: 1, At: e.Time}
}

var anHourAgo = time.Now().Add(-time.Hour).UTC().Truncate(time.Second)

// Job makes the events of one run. The zero value is a run of the CronJob billing/invoices in the cluster prod,
// which began an hour ago and takes a minute. Its name and UID follow from its series and its time, unless they are given.
type Job struct {
	Cluster, Namespace, Series, Name, UID string
	Kind                                  event.SeriesKind
	Labels                                map[string]string
	Schedule                              string
	CreatedAt                             time.Time
	Took                                  time.Duration
	// Streak is at least 1 in job.failed.
	Streak int
	// Cause goes into the events that can have one.
	Cause *event.Cause
}

func (j Job) withDefaults() Job {
	j.Cluster, j.Namespace, j.Series = cmp.Or(j.Cluster, "prod"), cmp.Or(j.Namespace, "billing"), cmp.Or(j.Series, j.Name, "invoices")
	j.Kind, j.CreatedAt, j.Took = cmp.Or(j.Kind, event.SeriesCronJob), cmp.Or(j.CreatedAt, anHourAgo).UTC().Truncate(time.Second), cmp.Or(j.Took, time.Minute)
	j.Name = cmp.Or(j.Name, fmt.Sprint(j.Series, "-", j.CreatedAt.Unix()))
	j.UID = cmp.Or(j.UID, j.Cluster+"-"+j.Namespace+"-"+j.Name)
	return j
}

var outcomes = map[event.Type]event.Outcome{
	event.JobSucceeded: event.OutcomeSucceeded, event.JobFailed: event.OutcomeFailed, event.JobAborted: event.OutcomeAborted,
	event.JobLost: event.OutcomeUnknown, event.JobDeleted: event.OutcomeSucceeded,
}

// Event is dated to the run's end if it is a verdict or a deletion, and otherwise to its creation.
func (j Job) Event(eventType event.Type) event.Event {
	j = j.withDefaults()
	subject, what, _ := strings.Cut(eventType.Short(), ".")
	at, data := j.CreatedAt, event.Data{
		Cluster: j.Cluster, Summary: fmt.Sprintf("Job %s/%s %s", j.Namespace, j.Name, what),
		Series: &event.Series{Kind: j.Kind, Name: j.Series, ConsecutiveFailures: j.Streak},
	}
	if j.Kind == event.SeriesCronJob {
		data.CronJob = &event.CronJob{
			Namespace: j.Namespace, Name: j.Series, UID: j.Cluster + "-" + j.Namespace + "-cronjob-" + j.Series, Schedule: j.Schedule, ScheduledAt: j.CreatedAt,
		}
	}
	if subject == "cronjob" {
		data.Summary, data.CronJob.Labels = fmt.Sprintf("CronJob %s/%s %s", j.Namespace, j.Series, what), j.Labels
		return event.New(fmt.Sprintf("%s_%s_%d", data.CronJob.UID, what, at.Unix()), eventType, at, data)
	}
	data.Job = &event.Job{
		Namespace: j.Namespace, Name: j.Name, UID: j.UID, Labels: j.Labels, Outcome: event.OutcomeUnfinished, CreatedAt: j.CreatedAt, StartedAt: j.CreatedAt,
	}
	if outcome := outcomes[eventType]; outcome != "" {
		at = at.Add(j.Took)
		data.Job.Outcome, data.Job.FinishedAt, data.Job.DurationSeconds = outcome, at, new(int64(j.Took.Seconds()))
	}
	switch eventType {
	case event.JobFailed:
		data.Series.ConsecutiveFailures, data.Reason, data.Cause = max(j.Streak, 1), "BackoffLimitExceeded", j.Cause
	case event.JobRetrying, event.JobStuck:
		data.Cause = j.Cause
	}
	return event.New(j.UID+"_"+what, eventType, at, data)
}
