// Package browser_test drives the page in a real Chromium, against the real `jobherald serve`.
package browser_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/samples"
	"github.com/jobherald/jobherald/watcher/event"
)

var stopBrowser, stopPostgres = func() {}, func() {}

func TestMain(m *testing.M) {
	harness.Main(m)
	stopBrowser()
	stopPostgres()
}

// startBrowser starts the one that all tests share. Each has its own cookies there.
var startBrowser = sync.OnceValues(func() (context.Context, error) {
	// Ubuntu's AppArmor lets only a packaged browser start its sandbox. On GitHub's runners, Chrome is one and chromium is not.
	names := []string{"google-chrome", "chromium", "chromium-browser"}
	found := slices.IndexFunc(names, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if found < 0 {
		return nil, fmt.Errorf("none of %v is on PATH; install Chromium", names)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(names[found]), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(ctx)
	stopBrowser = func() {
		stop()
		stopAllocator()
	}
	return ctx, chromedp.Do(ctx)
})

// server is `jobherald serve` on a week of samples.
type server struct {
	*testing.T
	url, config string
	db          historydb.DB
	process     *daemon.Daemon
}

const anonymous = "anonymous: true"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve takes the keys of the api block that say who may read, and a path prefix.
func serve(t *testing.T, access, prefix string) *server {
	t.Helper()
	return serveFrom(t, sqlite.withSamples(t), access, prefix)
}

func serveFrom(t *testing.T, db historydb.DB, access, prefix string) *server {
	t.Helper()
	address := child.Address(child.FreePort())
	s := &server{T: t, url: "http://" + address + prefix, config: filepath.Join(t.TempDir(), "config.yaml"), db: db}
	s.report(time.Now())
	config := fmt.Sprintf("listen: 127.0.0.1:0\nsinks: [%s]\napi: {listen: %q, externalURL: %q, %s}\n", db.Sink("history"), address, s.url, access)
	must(t, os.WriteFile(s.config, []byte(config), 0o600))
	s.start()
	return s
}

func (s *server) start() {
	s.Helper()
	process, err := child.Start(nil, harness.Binary(s.T), "serve", "--config", s.config)
	must(s.T, err)
	s.Cleanup(process.Kill)
	s.process = &daemon.Daemon{Process: process}
	_, err = s.process.AwaitPage(s.Context())
	must(s.T, err)
}

func (s *server) report(at time.Time) {
	s.Helper()
	must(s.T, historydb.Report(s.Context(), s.db, samples.Cluster, at))
}

// write also gives each event's series the state that the event leads to.
func (s *server) write(events ...event.Event) {
	s.Helper()
	var statuses []event.Status
	for _, e := range events {
		state := cmp.Or(map[event.Type]event.State{event.JobFailed: event.StateFailing, event.JobStuck: event.StateStuck}[e.Type], event.StateRunning)
		statuses = slices.DeleteFunc(statuses, func(earlier event.Status) bool { return earlier.SeriesKey == e.Data.SeriesKey() })
		statuses = append(statuses, historydb.StatusOf(e, state))
	}
	must(s.T, historydb.Write(s.Context(), s.db, events, statuses...))
}

// eventOf is about a run in the namespace shop that has just begun or ended. Its UID is the name of its series.
func eventOf(eventType event.Type, series, summary string, cause *event.Cause) event.Event {
	now := time.Now().UTC().Truncate(time.Second)
	data := event.Data{
		Cluster: samples.Cluster, Summary: summary, Cause: cause, Series: &event.Series{Kind: event.SeriesNamed, Name: series},
		Job: &event.Job{Namespace: "shop", Name: series + "-1", UID: series, Outcome: event.OutcomeUnfinished, CreatedAt: now, StartedAt: now},
	}
	if eventType == event.JobFailed {
		data.Job.Outcome, data.Job.FinishedAt, data.Series.ConsecutiveFailures = event.OutcomeFailed, now, 1
	}
	return event.New(fmt.Sprintf("%x_%s", series, eventType.Short()[len("job."):]), eventType, now, data)
}
