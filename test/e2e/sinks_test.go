package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestNATSMayBeDownAtTheStartAndLater(t *testing.T) {
	e := harness.New(t)
	bus := e.NewBroker()
	e.Sinks = append(e.Sinks, bus.Sink("bus"))
	d := e.Start()
	want := harness.EventsByJob{}
	for _, name := range []string{"first", "second"} {
		e.CreateForeign(name, jobs.FailedNow())
		want[name] = "started failed"
		e.AwaitEvents(e.Hook, want)
		e.AwaitMetric(d, `jobherald_queue_depth{sink="bus"}`, 2)
		e.Must(bus.Start())
		e.AwaitMetric(d, `jobherald_queue_depth{sink="bus"}`, 0)
		messages, err := bus.Read(e.Context())
		e.Must(err)
		harness.WantEqual(e, "the number of messages", len(messages), 2*len(want))
		bus.Stop()
	}
}

func TestACorrectedCredentialDrainsTheBacklog(t *testing.T) {
	e := harness.New(t)
	secretFile := e.WriteFile(receiver.NewSecret())
	e.Sinks = []string{fmt.Sprintf("{name: hook, webhook: {url: %q, secretFile: %q}}", e.Hook.URL, secretFile)}
	d := e.Start()
	e.CreateForeign("waits", jobs.FailedNow())
	harness.WantEqual(e, "the level of the complaint", e.AwaitLog(d, "needs its setup fixed").Level, "ERROR")
	e.AwaitSaved(func(r harness.Status) bool { return r.Sink("hook").Pending == 2 && r.Sink("hook").LastError != "" })
	e.WantResult(e.ExecAsAdmin("status"), 0, "401", e.AwaitLog(d, "became the leader").Identity)

	e.Must(os.WriteFile(secretFile, []byte(e.Hook.Secret+"\n"), 0o600))
	e.Expect(d, harness.EventsByJob{"waits": "started failed"})
}

func TestARejectedEventBecomesADeadLetterThatRedeliverSends(t *testing.T) {
	e := harness.New(t)
	e.Hook.Answer(func(got event.Event) int {
		if got.Type == event.JobFailed {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	})
	d := e.Start()
	e.Delete(e.CreateForeign("picky", jobs.FailedNow()))
	e.Expect(d, harness.EventsByJob{"picky": "started deleted"})
	e.Must(d.Terminate())
	e.WantResult(e.ExecAsAdmin("status"), 0, "none", "job.failed", e.Namespace+"/picky", "422")

	// A request made while no daemon runs waits for the next leader, and is carried out once.
	e.WantResult(e.ExecAsAdmin("redeliver", "--timeout", "1s"), 3, "the request stands")
	d = e.Start()
	e.AwaitMetric(d, `jobherald_dead_lettered_total{reason="rejected"`, 1)
	e.Must(d.Terminate())
	e.Hook.Answer(nil)
	d = e.Start()
	e.Expect(d, harness.EventsByJob{"picky": "started deleted"})

	e.WantResult(e.ExecAsAdmin("redeliver", "--sink", "hok"), 2, `no sink named "hok"`)
	e.WantResult(e.ExecAsAdmin("redeliver"), 0, "hook: 1 dead letter queued again")
	e.Expect(d, harness.EventsByJob{"picky": "started deleted failed"})
	e.AwaitSaved(func(r harness.Status) bool { return len(r.Sink("hook").DeadLetters) == 0 })
}

func TestSinksAreAddedAndRemovedBetweenRuns(t *testing.T) {
	e := harness.New(t)
	returns, retired, added := e.NewReceiver(), e.NewReceiver(), e.NewReceiver()
	returns.Down()
	retired.Down()
	e.Sinks = []string{e.Hook.Sink("hook"), returns.Sink("returns"), retired.Sink("retired")}
	d := e.Start()
	e.CreateForeign("earlier", jobs.FailedNow())
	want := harness.EventsByJob{"earlier": "started failed"}
	e.AwaitEvents(e.Hook, want)
	e.Must(d.Terminate())

	e.Sinks = []string{e.Hook.Sink("hook"), added.Sink("added")}
	d = e.Start()
	e.Expect(d, want)
	e.WantEvents(added.Events(), harness.EventsByJob{})
	e.CreateForeign("meanwhile", jobs.FailedNow())
	want["meanwhile"] = "started failed"
	e.AwaitEvents(e.Hook, want)
	e.AwaitSaved(func(r harness.Status) bool { return r.Sink("retired").Removed })
	e.WantResult(e.ExecAsAdmin("status", "--check"), 1, "sink retired: removed from the config")
	e.WantResult(e.ExecAsAdmin("redeliver", "--discard"), 0, "returns: not in the config")
	e.WantResult(e.ExecAsAdmin("redeliver", "--sink", "retired", "--discard"), 0, "events discarded; no more are held")
	harness.WantEqual(e, "the number of sinks in the state", len(e.Status().Sinks), 3)
	e.Must(d.Terminate())

	returns.Answer(nil)
	e.Sinks = append(e.Sinks, returns.Sink("returns"))
	e.Start()
	e.AwaitEvents(returns, want)
	e.Until("a healthy status", func() error {
		result := e.ExecAsAdmin("status", "--check")
		return await.That(result.Code == 0, "it says %s", result.Stderr)
	})
}

func TestAWebhookGoesThroughTheProxyThatTheEnvironmentNames(t *testing.T) {
	e := harness.New(t)
	target, err := url.Parse(e.Hook.URL)
	e.Must(err)
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
	e.Cleanup(proxy.Close)
	// Loopback addresses never go through a proxy, so the name is one that only the proxy can serve.
	e.Environment = []string{"HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
	e.Sinks = []string{fmt.Sprintf(`{name: hook, webhook: {url: "http://tracker.invalid/", secret: %q}}`, e.Hook.Secret)}
	d := e.Start()
	e.CreateForeign("proxied", jobs.FailedNow())
	e.Expect(d, harness.EventsByJob{"proxied": "started failed"})
}

func TestABuildWithASinkOfItsOwn(t *testing.T) {
	e := harness.New(t)
	var err error
	e.Binary, err = daemon.Install(e.Context(), e.TempDir(), "./sinks/example")
	e.Must(err)
	dir := e.TempDir()
	e.Sinks = []string{fmt.Sprintf("{name: archive, events: [job.failed], files: {directory: %q}}", dir)}
	e.Start()
	e.CreateForeign("archived", jobs.FailedNow())
	e.Until("the event's file", func() error {
		files, _ := filepath.Glob(filepath.Join(dir, "*.json"))
		if len(files) != 1 {
			return fmt.Errorf("there are %d", len(files))
		}
		body, readErr := os.ReadFile(files[0])
		got, parseErr := receiver.Parse(body)
		return errors.Join(readErr, parseErr, await.That(got.Type == event.JobFailed, "it holds %s", got.Type))
	})
}
