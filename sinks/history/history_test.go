package history_test

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/history"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/sinktest"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestBadSettingsAreRefused(t *testing.T) {
	testkit.WantRefused(t, history.Kind(), map[string]string{
		`{}`: "sqlite: is missing",
		`{sqlite: a.db, postgres: "postgres://u:hidden@db/jobs"}`: "keep one of the two",
		`{sqlite: "postgres://u:hidden@db/jobs"}`:                 "use the key postgres",
		`{sqlite: ":memory:"}`:                                    "the path of a file",
		`{sqlite: ~/history.db}`:                                  "${HOME}",
		`{sqlite: a.db, keep: 0s}`:                                "must be 2h or more",
		`{postgres: "mysql://u:hidden@db/jobs"}`:                  "does not begin with postgres://",
		`{postgres: "postgres://u:hidden/x@db/jobs"}`:             "percent-encode",
		`{postgres: "postgres://u:12/hidden@db/jobs"}`:            "percent-encode",
		`{postgres: hidden}`:                                      "no PostgreSQL connection string",
	})
}

func storedSummaries(t *testing.T, opts store.Options) func() []string {
	opts.ReadOnly = true
	reader := storetest.Open(t, opts)
	return func() (summaries []string) {
		tail, _ := reader.EventsAfter(t.Context(), store.Everything(), store.EventFilter{}, "", 0) // there may be no database yet
		for _, e := range tail.Events {
			summaries = append(summaries, e.Data.Summary)
		}
		return summaries
	}
}

func TestConformanceWithSQLite(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		path := filepath.Join(t.TempDir(), "history.db")
		return sinktest.Target{Kind: history.Kind(), Settings: fmt.Sprintf("{sqlite: %q}", path), Received: storedSummaries(t, store.Options{SQLite: path})}
	})
}

func TestConformanceWithPostgreSQL(t *testing.T) {
	server := history.Postgres
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		address, err := server.NewDatabase(t.Context())
		testkit.Must(t, err)
		parsed, err := url.Parse(address)
		testkit.Must(t, err)
		name, file := parsed.Path[1:], testkit.File(t, address+"\n")
		exec := func(statement string) { testkit.Must(t, server.Exec(t.Context(), statement)) }
		disconnect := func() {
			exec("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '" + name + "'")
		}
		return sinktest.Target{
			Kind: history.Kind(), Settings: fmt.Sprintf("{postgresFile: %q}", file), Secrets: []string{server.Password},
			Received: storedSummaries(t, storetest.Postgres(address)),
			Outage: func() func() {
				exec("ALTER DATABASE " + name + " ALLOW_CONNECTIONS false")
				disconnect()
				return func() { exec("ALTER DATABASE " + name + " ALLOW_CONNECTIONS true") }
			},
			WrongCredential: func() func() {
				testkit.Must(t, os.WriteFile(file, []byte(strings.Replace(address, "@", "x@", 1)), 0o600))
				disconnect()
				return func() { testkit.Must(t, os.WriteFile(file, []byte(address), 0o600)) }
			},
		}
	})
}

// The volume is missing for ten minutes of the simulated clock, and the leader crashes halfway through.
func TestAnOutageOfTenMinutesLosesNoEventAndNoDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		volume := filepath.Join(t.TempDir(), "volume")
		path := filepath.Join(volume, "history.db")
		config := testkit.File(t, fmt.Sprintf("cluster: prod\nsinks: [{name: history, history: {sqlite: %q, keep: 2h}}, {name: hook, flaky: {}}]", path))
		leader, crash := lead(t, config, nil)
		var jobs []storetest.Job
		for i := range 10 {
			if i == 5 {
				saved := leader.Undelivered()
				crash()
				leader, crash = lead(t, config, saved)
			}
			job := storetest.Job{UID: fmt.Sprint(i), CreatedAt: time.Now()}
			leader.Accept(event.Notice{Event: job.Event(event.JobStarted)})
			leader.Accept(event.Notice{Event: job.Event(event.JobFailed)})
			jobs = append(jobs, job)
			time.Sleep(time.Minute)
		}
		defer crash()
		if status := testkit.Status(t, leader)[0]; status.Pending != 20 || !strings.Contains(status.LastError, "its folder must exist") {
			t.Fatalf("during the outage the sink is %+v", status)
		}

		testkit.Must(t, os.Mkdir(volume, 0o700))
		time.Sleep(time.Minute)
		reader := storetest.Open(t, store.Options{SQLite: path, ReadOnly: true})
		for _, job := range jobs {
			run, err := reader.Run(t.Context(), store.Everything(), job.UID)
			testkit.Must(t, err)
			toldInTime := func(d store.Delivery) bool {
				return d.Sink == "hook" && d.State == extension.Delivered && d.Attempts == 2 && d.Reason == "busy" && d.At.Sub(job.CreatedAt) < time.Minute
			}
			if len(run.Events) != 2 || len(run.Deliveries) != 2 || !toldInTime(run.Deliveries[0]) || !toldInTime(run.Deliveries[1]) {
				t.Errorf("run %s has %d events, and the deliveries %+v", job.UID, len(run.Events), run.Deliveries)
			}
		}

		// A cluster that has no series left would be pruned too.
		storetest.WriteStatuses(t, storetest.Open(t, store.Options{SQLite: path}), storetest.Status(jobs[9].Event(event.JobFailed), event.StateFailing))
		silence := func() time.Duration {
			clusters, err := reader.Clusters(t.Context(), store.Everything())
			testkit.Must(t, err)
			return time.Since(clusters[0].SeenAt)
		}
		time.Sleep(5 * time.Minute)
		whileQuiet := silence()
		leader.Watching(false)
		time.Sleep(2*time.Hour + 15*time.Minute)
		if whileBlind := silence(); whileQuiet > store.ReportEvery+time.Second || whileBlind < 2*time.Hour {
			t.Errorf("the cluster was last seen %s ago while no Job ran, and %s ago while the watches failed", whileQuiet, whileBlind)
		}
		if _, err := reader.Run(t.Context(), store.Everything(), "9"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("a run that is older than keep gives %v", err)
		}
	})
}

// flakySink fails the first attempt at each event.
type flakySink struct{ tried []string }

func (s *flakySink) Send(_ context.Context, d sinks.Delivery) error {
	if slices.Contains(s.tried, d.Event.ID) {
		return nil
	}
	s.tried = append(s.tried, d.Event.ID)
	return errors.New("busy")
}

func lead(t *testing.T, config string, saved []encoding.BinaryMarshaler) (leader *dispatch.Dispatcher, stop func()) {
	flaky := sinks.Kind{Name: "flaky", New: func(sinks.Setup) sinks.Sink { return &flakySink{} }}
	_, leader, err := dispatch.Load(config, dispatch.Options{Kinds: []sinks.Kind{history.Kind(), flaky}})
	testkit.Must(t, err)
	testkit.Must(t, leader.RestoreFrom(saved))
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() { leader.Run(ctx) })
	return leader, func() {
		cancel()
		running.Wait()
		testkit.Must(t, leader.Close())
	}
}

// After an outage, a report can get through before the events whose retry is not due yet.
func TestTheHistoryIsNotUpToDateWhileAnEventWaits(t *testing.T) {
	for outage := 5 * time.Second; outage < 25*time.Second; outage += 2 * time.Second {
		synctest.Test(t, func(t *testing.T) {
			volume := filepath.Join(t.TempDir(), "volume")
			path := filepath.Join(volume, "history.db")
			leader, stop := lead(t, testkit.File(t, fmt.Sprintf("cluster: prod\nsinks: [{name: history, history: {sqlite: %q}}]", path)), nil)
			defer stop()
			leader.Accept(event.Notice{Event: storetest.Job{UID: "late", CreatedAt: time.Now()}.Event(event.JobFailed)})
			needed := time.Now().Add(time.Second)
			time.Sleep(outage)
			testkit.Must(t, os.Mkdir(volume, 0o700))
			reader := storetest.Open(t, store.Options{SQLite: path, ReadOnly: true})
			for ; time.Since(needed) < time.Minute; time.Sleep(250 * time.Millisecond) {
				if notices, err := reader.Notices(t.Context(), store.Everything(), time.Now(), needed); err == nil && len(notices) == 0 {
					_, err = reader.Run(t.Context(), store.Everything(), "late")
					testkit.Must(t, err)
					return
				}
			}
			t.Error("the history is never up to date")
		})
	}
}
