package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestWatchPrintsEventsWithTheDaemonsIDsAndWritesNothing(t *testing.T) {
	e := newEnv(t)
	d := e.start()
	proxy := e.throughProxy(nil)
	follow := func(args ...string) *child.Process {
		p := e.spawn([]string{"KUBECONFIG=" + e.kubeconfig}, binary, append([]string{"watch", "-n", e.namespace}, args...)...)
		e.awaitOutput(p, "Watching")
		return p
	}
	text, asJSON := follow(), follow("-o", "json", "-l", "team=billing")
	e.foreign("unselected", succeeded())
	job := e.create(jobs.Foreign(e.namespace, "loud", jobs.Labelled("team", "billing")), jobs.Failed(time.Now(), "\x1b[2Jwiped\nforged line"))
	e.expect(d, stories{"unselected": "started succeeded", "loud": "started failed"})
	for _, p := range []*child.Process{text, asJSON} {
		e.awaitOutput(p, "forged")
		p.Signal(syscall.SIGINT)
		wantEqual(e, "the exit code", p.Wait(), 0)
	}

	if want := "job.failed     Job " + e.namespace + `/loud failed after 0s: \x1b[2Jwiped forged line` + "\n"; !strings.Contains(text.Stdout.String(), want) {
		e.Errorf("the text lacks %q:\n%s", want, &text.Stdout)
	}
	var printed []event.Event
	for line := range strings.Lines(asJSON.Stdout.String()) {
		got, err := receiver.Parse([]byte(line))
		e.must(err)
		printed = append(printed, got)
	}
	e.wantStories(printed, stories{"loud": "started failed"})
	wantEqual(e, "the verdict's ID", printed[1].ID, e.verdictOf(job).ID)
	wantEqual(e, "the number of writes", len(proxy.matching(isWrite)), 0)
}

func TestCheckSendReachesEachSinkWithoutACluster(t *testing.T) {
	e := newEnv(t)
	slack, bus := e.newSlack(), e.newBroker()
	e.must(bus.Start())
	e.variables = []string{"KUBECONFIG=" + os.DevNull}
	e.sinks = append(e.sinks, bus.Sink("bus"),
		"{name: chat, slack: {"+slack.Login()+"}}")
	e.wantResult(e.exec("check", "--config", e.writeConfig()), 0, "retryFor: 24h", "token: <secret>")
	wantEqual(e, "the number of events without --send", len(e.hook.Events()), 0)

	e.wantResult(e.exec("check", "--config", e.writeConfig(), "--send"), 0, "sink hook: ok", "sink bus: ok", "sink chat: ok")
	messages, err := bus.Read(e.ctx, "jobherald.test._._._.check.test")
	e.must(err)
	wantEqual(e, "the number of test events", [...]int{len(e.hook.Events()), len(messages), len(slack.Messages())}, [...]int{1, 1, 1})

	e.hook.Down()
	e.wantResult(e.exec("check", "--config", e.writeConfig(), "--send"), 1, "sink hook: FAILED: HTTP 503", "sink bus: ok")
}

func TestUsageAndConfigErrorsExitWith2(t *testing.T) {
	e := newEnv(t)
	bad := e.writeFile("clustr: prod\nsinks:\n- name: a\n  retryFor: soon\n  console:\n")
	for _, command := range []string{"check", "run"} {
		e.wantResult(e.exec(command, "--config", bad), 2, bad+`:1: unknown key "clustr"`, bad+":4: retryFor")
		e.wantResult(e.exec(command, bad), 2, "goes after --config")
		e.wantResult(e.exec(command, "--config", bad+".missing"), 2, "no such file")
	}
	e.wantResult(e.exec("run", "-n", "ci", "--config", e.writeFile("watch: {excludeNamespaces: ci}")), 2, "nothing to watch")
	e.wantResult(e.exec("wach"), 2, "Did you mean this?", "watch")
	e.wantResult(e.exec("check"), 2, "--config")
	e.wantResult(e.exec("watch", "-o", "yaml"), 2, "text, json")
	e.wantResult(e.exec("watch", "-l", "a in b"), 2, "--selector")
}

func TestVersionCompletionAndThePluginName(t *testing.T) {
	e := newEnv(t)
	e.wantResult(e.exec("version"), 0, "jobherald ", "go1.")
	e.wantResult(e.exec("completion", "bash"), 0, "__start_jobherald")
	e.wantResult(e.exec("__complete", "status", "-o", ""), 0, "text\njson\n")
	e.binary = filepath.Join(e.TempDir(), "kubectl-jobherald")
	e.must(os.Symlink(binary, e.binary))
	e.wantResult(e.exec("watch", "--help"), 0, "kubectl jobherald watch")
}

func TestWithoutAClusterOrRightsTheMessageSaysWhatToDo(t *testing.T) {
	e := newEnv(t)
	run := func() result { return e.outcome(e.launch().Process) }
	with := func(change func(*rest.Config)) string {
		config, path := rest.CopyConfig(e.account.Config), filepath.Join(e.TempDir(), "kubeconfig")
		change(config)
		e.must(cluster.WriteKubeconfig(path, config, e.account.Namespace))
		return path
	}
	e.variables = []string{"KUBECONFIG=" + os.DevNull, "KUBERNETES_SERVICE_HOST="}
	e.wantResult(e.exec("watch"), 6, "no cluster is configured", "--kubeconfig")
	e.wantResult(e.cli("status"), 4, "there is no jobherald instance", "--instance")

	e.kubeconfig = with(func(c *rest.Config) { c.Host = "https://127.0.0.1:1" })
	e.wantResult(run(), 6, "cannot reach the cluster", "127.0.0.1:1")
	e.kubeconfig = with(func(c *rest.Config) { c.BearerToken = "wrong" })
	e.wantResult(run(), 6, "refuses the credentials")

	e.kubeconfig = e.account.Kubeconfig
	e.wantResult(e.exec("watch", "-A", "--kubeconfig", e.kubeconfig), 6, "bind a ClusterRole that allows list,watch on jobs.batch")
	for _, resource := range []string{"leases", "secrets"} {
		e.must(e.account.Grant(e.ctx, cluster.StateRole, e.account.Namespace, resource))
		e.wantResult(run(), 6, "bind a Role in namespace "+e.account.Namespace, "on "+resource)
	}
	e.must(e.account.Grant(e.ctx, cluster.WatchRole, e.namespace, "watch"))
	e.wantResult(run(), 6, "cannot watch", "bind a Role in namespace "+e.namespace)
	e.wantResult(e.exec("run", "--kubeconfig", e.cluster.AdminKubeconfig(), "--config", e.writeFile("listen: 127.0.0.1:0\ninstance: {namespace: nowhere}")),
		6, `"nowhere" not found`, "instance.namespace")
}

func TestProbesMetricsAndLogs(t *testing.T) {
	e := newEnv(t)
	down := e.newReceiver()
	down.Down()
	e.sinks = append(e.sinks, down.Sink("down"))
	d := e.start()
	e.foreign("distinctive-name", failed())
	e.awaitMetric(d, `jobherald_deliveries_total{result="delivered",sink="hook"}`, 2)
	_, err := d.Get(e.ctx, "/healthz")
	e.must(err)

	for series, want := range map[string]float64{
		`jobherald_events_total{type="job.failed"}`: 1, `jobherald_queue_depth{sink="down"}`: 2, "jobherald_leader": 1, "jobherald_build_info": 1,
		`jobherald_delivery_latency_seconds_count{sink="hook"}`: 2, `jobherald_oldest_pending_age_seconds{sink="hook"}`: 0,
	} {
		e.awaitMetric(d, series, want)
	}
	for _, series := range []string{
		`jobherald_deliveries_total{result="try_later",sink="down"}`, `jobherald_oldest_pending_age_seconds{sink="down"}`,
		"jobherald_apiserver_last_contact_timestamp_seconds", "jobherald_ledger_size_bytes",
	} {
		e.awaitMetricThat(d, series, func(value float64) bool { return value > 0 })
	}
	if metrics, _ := d.Get(e.ctx, "/metrics"); strings.Contains(metrics, "distinctive-name") {
		e.Error("a Job's name is in the metrics")
	}

	// client-go has something to say when it may not renew the Lease.
	e.must(e.account.Grant(e.ctx, cluster.StateRole, e.account.Namespace, "leases"))
	e.awaitLog(d, "lease lock")
	d.Kill()
	for line := range strings.Lines(d.Stderr.String()) {
		if !json.Valid([]byte(line)) {
			e.Errorf("this log line is not JSON: %s", line)
		}
	}
}

func TestProfilesAreServedOnlyIfAskedFor(t *testing.T) {
	e := newEnv(t)
	for _, on := range []bool{false, true} {
		if on {
			e.more = "pprof: true\n"
		}
		_, err := e.start().Get(e.ctx, "/debug/pprof/heap")
		wantEqual(e, "a heap profile", err == nil, on)
	}
}
