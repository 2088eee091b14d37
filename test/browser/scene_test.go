package browser_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/samples"
	"github.com/jobherald/jobherald/watcher/event"
)

// scene is a history that a test makes up.
type scene struct {
	samples.Rows
	now time.Time
}

func newScene() *scene { return &scene{now: time.Now().UTC().Truncate(time.Second)} }

// run is of a CronJob, unless it has another kind. Its name and UID are that of its series and a number.
type run struct {
	series string // "namespace/name"
	kind   event.SeriesKind
	// ago is when it ended, or for one that has not, when it began.
	ago, took time.Duration
	cause     *event.Cause
}

func (s *scene) add(eventType event.Type, r run) event.Event {
	namespace, series, _ := strings.Cut(r.series, "/")
	name, at, what := fmt.Sprint(series, "-", len(s.Events)), s.now.Add(-r.ago), strings.TrimPrefix(eventType.Short(), "job.")
	job := &event.Job{Namespace: namespace, Name: name, UID: name, Outcome: event.OutcomeUnfinished, CreatedAt: at.Add(-r.took), StartedAt: at.Add(-r.took)}
	data := event.Data{Cluster: samples.Cluster, Job: job, Cause: r.cause, Series: &event.Series{Kind: cmp.Or(r.kind, event.SeriesCronJob), Name: series}}
	if eventType.IsVerdict() {
		job.Outcome, job.FinishedAt, job.DurationSeconds = event.Outcome(what), at, new(int64(r.took.Seconds()))
	}
	if eventType == event.JobSucceeded {
		data.Reason = "CompletionsReached"
	}
	data.Summary = strings.TrimSuffix(fmt.Sprintf("Job %s/%s %s: %s", namespace, name, what, data.ShortCause()), ": ")
	s.Events = append(s.Events, event.New(name+"_"+what, eventType, at, data))
	return s.Events[len(s.Events)-1]
}

// stands gives the event's series its states. The result is good until the next call.
func (s *scene) stands(e event.Event, state event.State, also ...event.State) *event.Status {
	status := historydb.StatusOf(e, state)
	status.Also, status.Recurring = also, e.Data.Series.Kind != event.SeriesJob
	s.Statuses = append(s.Statuses, status)
	return &s.Statuses[len(s.Statuses)-1]
}

// show serves the scene from each database.
func (s *scene) show(t *testing.T, test func(*server, *tab)) {
	onBoth(t, func(t *testing.T, kind database) {
		db := kind.empty(t)
		must(t, s.Save(t.Context(), db))
		server := serveFrom(t, db, anonymous, "")
		test(server, server.newTab())
	})
}

func exited(reason string, code int32) *event.Cause {
	return &event.Cause{Reason: reason, ExitCode: &code, Pod: "the-pod", Container: "main", Hint: "Read the log of container main."}
}
