package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/internal/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

func (e *env) newBroker() *broker.Broker {
	b := broker.New(e.TempDir())
	e.Cleanup(b.Stop)
	return b
}

func (e *env) newSlack() *slackapi.Server {
	slack := slackapi.Start()
	e.Cleanup(slack.Close)
	return slack
}

func TestTwoReplicasTellSlackNATSAndAWebhookOnce(t *testing.T) {
	e := newEnv(t)
	slack, quietSlack, bus := e.newSlack(), e.newSlack(), e.newBroker()
	e.must(bus.Start())
	e.sinks = append(e.sinks, bus.Sink("bus"), "{name: log, console: {format: json}}",
		fmt.Sprintf("{name: bot, events: [job.failed, job.succeeded], match: {selector: team=billing}, slack: {%s}}", slack.Login()),
		fmt.Sprintf("{name: incoming, slack: {webhookURL: %q}}", quietSlack.WebhookURL))
	leader, follower := e.start(), e.start()

	billing := jobs.Labelled("team", "billing")
	e.create(jobs.Real(e.namespace, "report.v1.2", "0", billing))
	e.create(jobs.Real(e.namespace, "migrate", "3", billing))
	want := stories{"report.v1.2": "started succeeded", "migrate": "started failed"}
	e.expect(leader, want)
	e.awaitMetric(leader, "jobherald_queue_depth", 0)

	texts := func(slack *slackapi.Server) string {
		var lines []string
		for _, m := range slack.Messages() {
			line, _, _ := strings.Cut(strings.TrimPrefix(m.Text, "Job "+e.namespace+"/"), " after")
			lines = append(lines, line)
		}
		return strings.Join(append(slices.Sorted(slices.Values(lines)), slack.Invalid()...), ", ")
	}
	wantEqual(e, "what the bot posted", texts(slack), "migrate failed, report.v1.2 succeeded")
	wantEqual(e, "what Slack gets by default", texts(quietSlack), "migrate failed")

	messages, err := bus.Read(e.ctx)
	e.must(err)
	wantEqual(e, "the number of messages on NATS", len(messages), len(e.hook.Arrivals()))
	for _, m := range messages {
		sameBytes := slices.ContainsFunc(e.hook.Arrivals(), func(a receiver.Arrival) bool { return bytes.Equal(a.Body, m.Body) })
		if !sameBytes || !strings.Contains(leader.Stdout.String(), string(m.Body)+"\n") {
			e.Errorf("the webhook or the console lacks %s", m.Body)
		}
	}
	successes, err := bus.Read(e.ctx, "jobherald.test."+e.namespace+"._.report_v1_2.job.succeeded", "jobherald.*.*.*.*.job.failed")
	e.must(err)
	wantEqual(e, "the number of messages under the filters", len(successes), 2)
	wantEqual(e, "the follower's output", follower.Stdout.String(), "")
}

func TestNATSMayBeDownAtTheStartAndLater(t *testing.T) {
	e := newEnv(t)
	bus := e.newBroker()
	e.sinks = append(e.sinks, bus.Sink("bus"))
	d := e.start()
	want := stories{}
	for _, name := range []string{"first", "second"} {
		e.foreign(name, failed())
		want[name] = "started failed"
		e.awaitStories(e.hook, want)
		e.awaitMetric(d, `jobherald_queue_depth{sink="bus"}`, 2)
		e.must(bus.Start())
		e.awaitMetric(d, `jobherald_queue_depth{sink="bus"}`, 0)
		messages, err := bus.Read(e.ctx)
		e.must(err)
		wantEqual(e, "the number of messages", len(messages), 2*len(want))
		bus.Stop()
	}
}

func TestACorrectedCredentialDrainsTheBacklog(t *testing.T) {
	e := newEnv(t)
	secretFile := e.writeFile(receiver.NewSecret())
	e.sinks = []string{fmt.Sprintf("{name: hook, webhook: {url: %q, secretFile: %q}}", e.hook.URL, secretFile)}
	d := e.start()
	e.foreign("waits", failed())
	wantEqual(e, "the level of the complaint", e.awaitLog(d, "needs its setup fixed").Level, "ERROR")
	e.awaitSaved(func(r statusReport) bool { return r.sink("hook").Pending == 2 && r.sink("hook").LastError != "" })
	e.wantResult(e.cli("status"), 0, "401", e.awaitLog(d, "became the leader").Identity)

	e.must(os.WriteFile(secretFile, []byte(e.hook.Secret+"\n"), 0o600))
	e.expect(d, stories{"waits": "started failed"})
}

func TestARejectedEventBecomesADeadLetterThatRedeliverSends(t *testing.T) {
	e := newEnv(t)
	e.hook.Answer(func(got event.Event) int {
		if got.Type == event.JobFailed {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	})
	d := e.start()
	e.delete(e.foreign("picky", failed()))
	e.expect(d, stories{"picky": "started deleted"})
	e.must(d.Terminate())
	e.wantResult(e.cli("status"), 0, "none", "job.failed", e.namespace+"/picky", "422")

	// A request made while no daemon runs waits for the next leader, and is carried out once.
	e.wantResult(e.cli("redeliver", "--timeout", "1s"), 3, "the request stands")
	d = e.start()
	e.awaitMetric(d, `jobherald_dead_lettered_total{reason="rejected"`, 1)
	e.must(d.Terminate())
	e.hook.Answer(nil)
	d = e.start()
	e.expect(d, stories{"picky": "started deleted"})

	e.wantResult(e.cli("redeliver", "--sink", "hok"), 2, `no sink named "hok"`)
	e.wantResult(e.cli("redeliver"), 0, "hook: 1 dead letter queued again")
	e.expect(d, stories{"picky": "started deleted failed"})
	e.awaitSaved(func(r statusReport) bool { return len(r.sink("hook").DeadLetters) == 0 })
}

func TestSinksAreAddedAndRemovedBetweenRuns(t *testing.T) {
	e := newEnv(t)
	returns, retired, added := e.newReceiver(), e.newReceiver(), e.newReceiver()
	returns.Down()
	retired.Down()
	e.sinks = []string{e.hook.Sink("hook"), returns.Sink("returns"), retired.Sink("retired")}
	d := e.start()
	e.foreign("earlier", failed())
	want := stories{"earlier": "started failed"}
	e.awaitStories(e.hook, want)
	e.must(d.Terminate())

	e.sinks = []string{e.hook.Sink("hook"), added.Sink("added")}
	d = e.start()
	e.expect(d, want)
	e.wantStories(added.Events(), stories{})
	wantEqual(e, "the dead letters of the removed sinks", e.metric(d, "jobherald_dead_letters"), 4)
	e.wantResult(e.cli("status"), 0, "removed from the config")
	e.wantResult(e.cli("redeliver", "--sink", "retired", "--discard"), 0, "retired: 2 dead letters discarded")
	wantEqual(e, "the number of sinks in the state", len(e.status().Sinks), 3)
	e.must(d.Terminate())

	returns.Answer(nil)
	e.sinks = append(e.sinks, returns.Sink("returns"))
	e.start()
	e.wantResult(e.cli("redeliver"), 0, "returns: 2 dead letters queued again")
	e.awaitStories(returns, want)
}

func TestAWebhookGoesThroughTheProxyThatTheEnvironmentNames(t *testing.T) {
	e := newEnv(t)
	target, err := url.Parse(e.hook.URL)
	e.must(err)
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
	e.Cleanup(proxy.Close)
	// Loopback addresses never go through a proxy, so the name is one that only the proxy can serve.
	e.variables = []string{"HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
	e.sinks = []string{fmt.Sprintf(`{name: hook, webhook: {url: "http://tracker.invalid/", secret: %q}}`, e.hook.Secret)}
	d := e.start()
	e.foreign("proxied", failed())
	e.expect(d, stories{"proxied": "started failed"})
}

func TestABuildWithASinkOfItsOwn(t *testing.T) {
	e := newEnv(t)
	var err error
	e.binary, err = daemon.Install(e.ctx, e.TempDir(), "./sinks/example")
	e.must(err)
	dir := e.TempDir()
	e.sinks = []string{fmt.Sprintf("{name: archive, events: [job.failed], files: {directory: %q}}", dir)}
	e.start()
	e.foreign("archived", failed())
	e.until("the event's file", func() error {
		files, _ := filepath.Glob(filepath.Join(dir, "*.json"))
		if len(files) != 1 {
			return fmt.Errorf("there are %d", len(files))
		}
		body, readErr := os.ReadFile(files[0])
		got, parseErr := receiver.Parse(body)
		return errors.Join(readErr, parseErr, await.That(got.Type == event.JobFailed, "it holds %s", got.Type))
	})
}
