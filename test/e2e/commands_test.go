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
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestWatchPrintsEventsWithTheDaemonsIDsAndWritesNothing(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	proxy := e.ThroughProxy(nil)
	follow := func(args ...string) *child.Process {
		p := e.Spawn([]string{"KUBECONFIG=" + e.Kubeconfig}, e.Binary, append([]string{"watch", "-n", e.Namespace}, args...)...)
		e.AwaitOutput(p, "Watching")
		return p
	}
	text, asJSON := follow(), follow("-o", "json", "-l", "team=billing")
	e.CreateForeign("unselected", jobs.SucceededNow())
	job := e.Create(jobs.Foreign(e.Namespace, "loud", jobs.Labelled("team", "billing")), jobs.Failed(time.Now(), "\x1b[2Jwiped\nforged line"))
	e.Expect(d, harness.EventsByJob{"unselected": "started succeeded", "loud": "started failed"})
	for _, p := range []*child.Process{text, asJSON} {
		e.AwaitOutput(p, "forged")
		p.Signal(syscall.SIGINT)
		harness.WantEqual(e, "the exit code", p.Wait(), 0)
	}

	if want := "job.failed     Job " + e.Namespace + `/loud failed after 0s: \x1b[2Jwiped forged line` + "\n"; !strings.Contains(text.Stdout.String(), want) {
		e.Errorf("the text lacks %q:\n%s", want, &text.Stdout)
	}
	var printed []event.Event
	for line := range strings.Lines(asJSON.Stdout.String()) {
		got, err := receiver.Parse([]byte(line))
		e.Must(err)
		printed = append(printed, got)
	}
	e.WantEvents(printed, harness.EventsByJob{"loud": "started failed"})
	harness.WantEqual(e, "the verdict's ID", printed[1].ID, e.VerdictOf(job).ID)
	harness.WantEqual(e, "the number of writes", len(proxy.Matching(harness.IsWrite)), 0)
}

func TestUsageAndConfigErrorsExitWith2(t *testing.T) {
	e := harness.New(t)
	bad := e.WriteFile("clustr: prod\nsinks:\n- name: a\n  retryFor: soon\n  console:\n")
	for _, command := range []string{"check", "run"} {
		e.WantResult(e.Exec(command, "--config", bad), 2, bad+`:1: unknown key "clustr"`, bad+":4: retryFor")
		e.WantResult(e.Exec(command, bad), 2, "goes after --config")
		e.WantResult(e.Exec(command, "--config", bad+".missing"), 2, "no such file")
	}
	e.WantResult(e.Exec("run", "-n", "ci", "--config", e.WriteFile("watch: {excludeNamespaces: ci}")), 2, "nothing to watch")
	e.WantResult(e.Exec("wach"), 2, "Did you mean this?", "watch")
	e.WantResult(e.Exec("check"), 2, "--config")
	e.WantResult(e.Exec("watch", "-o", "yaml"), 2, "text, json")
	e.WantResult(e.Exec("watch", "-l", "a in b"), 2, "--selector")
}

func TestVersionCompletionAndThePluginName(t *testing.T) {
	e := harness.New(t)
	e.WantResult(e.Exec("version"), 0, "jobherald ", "go1.")
	e.WantResult(e.Exec("completion", "bash"), 0, "__start_jobherald")
	e.WantResult(e.Exec("__complete", "status", "-o", ""), 0, "text\njson\n")
	e.Binary = filepath.Join(e.TempDir(), "kubectl-jobherald")
	e.Must(os.Symlink(harness.Binary(t), e.Binary))
	e.WantResult(e.Exec("watch", "--help"), 0, "kubectl jobherald watch")
}

func TestWithoutAClusterOrRightsTheMessageSaysWhatToDo(t *testing.T) {
	e := harness.New(t)
	run := func() harness.Result { return e.AwaitExit(e.Launch().Process) }
	with := func(change func(*rest.Config)) string {
		config, path := rest.CopyConfig(e.Account.Config), filepath.Join(e.TempDir(), "kubeconfig")
		change(config)
		e.Must(cluster.WriteKubeconfig(path, config, e.Account.Namespace))
		return path
	}
	e.Environment = []string{"KUBECONFIG=" + os.DevNull, "KUBERNETES_SERVICE_HOST="}
	e.WantResult(e.Exec("watch"), 6, "no cluster is configured", "--kubeconfig")
	e.WantResult(e.ExecAsAdmin("status"), 4, "there is no jobherald instance", "--instance")

	e.Kubeconfig = with(func(c *rest.Config) { c.Host = "https://127.0.0.1:1" })
	e.WantResult(run(), 6, "cannot reach the cluster", "127.0.0.1:1")
	e.Kubeconfig = with(func(c *rest.Config) { c.BearerToken = "wrong" })
	e.WantResult(run(), 6, "refuses the credentials")

	e.Kubeconfig = e.Account.Kubeconfig
	e.WantResult(e.Exec("watch", "-A", "--kubeconfig", e.Kubeconfig), 6, "bind a ClusterRole that allows list,watch on jobs.batch")
	for _, resource := range []string{"leases", "secrets"} {
		e.Must(e.Account.Grant(e.Context(), cluster.StateRole, e.Account.Namespace, resource))
		e.WantResult(run(), 6, "bind a Role in namespace "+e.Account.Namespace, "on "+resource)
	}
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, e.Namespace, "watch"))
	e.WantResult(run(), 6, "cannot watch", "bind a Role in namespace "+e.Namespace)
	e.WantResult(e.Exec("run", "--kubeconfig", e.Cluster.AdminKubeconfig(), "--config", e.WriteFile("listen: 127.0.0.1:0\ninstance: {namespace: nowhere}")),
		6, `"nowhere" not found`, "instance.namespace")
}

func TestProbesMetricsAndLogs(t *testing.T) {
	e := harness.New(t)
	down := e.NewReceiver()
	down.Down()
	e.Sinks = append(e.Sinks, down.Sink("down"))
	d := e.Start()
	e.CreateForeign("distinctive-name", jobs.FailedNow())
	e.AwaitMetric(d, `jobherald_deliveries_total{result="delivered",sink="hook"}`, 2)
	_, err := d.Get(e.Context(), "/healthz")
	e.Must(err)

	for series, want := range map[string]float64{
		`jobherald_events_total{type="job.failed"}`: 1, `jobherald_queue_depth{sink="down"}`: 2, "jobherald_leader": 1, "jobherald_build_info": 1,
		`jobherald_delivery_latency_seconds_count{sink="hook"}`: 2, `jobherald_oldest_pending_age_seconds{sink="hook"}`: 0,
	} {
		e.AwaitMetric(d, series, want)
	}
	for _, series := range []string{
		`jobherald_deliveries_total{result="try_later",sink="down"}`, `jobherald_oldest_pending_age_seconds{sink="down"}`,
		"jobherald_apiserver_last_contact_timestamp_seconds", "jobherald_ledger_size_bytes",
	} {
		e.AwaitMetricThat(d, series, func(value float64) bool { return value > 0 })
	}
	if metrics, _ := d.Get(e.Context(), "/metrics"); strings.Contains(metrics, "distinctive-name") {
		e.Error("a Job's name is in the metrics")
	}

	// client-go has something to say when it may not renew the Lease.
	e.Must(e.Account.Grant(e.Context(), cluster.StateRole, e.Account.Namespace, "leases"))
	e.AwaitLog(d, "lease lock")
	d.Kill()
	for line := range strings.Lines(d.Stderr.String()) {
		if !json.Valid([]byte(line)) {
			e.Errorf("this log line is not JSON: %s", line)
		}
	}
}

func TestProfilesAreServedOnlyIfAskedFor(t *testing.T) {
	e := harness.New(t)
	for _, on := range []bool{false, true} {
		if on {
			e.ExtraConfig = "pprof: true\n"
		}
		_, err := e.Start().Get(e.Context(), "/debug/pprof/heap")
		harness.WantEqual(e, "a heap profile", err == nil, on)
	}
}
