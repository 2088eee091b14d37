package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/receiver"
)

// quickLease is for tests that wait for a Lease to expire.
const quickLease = "{leaseDuration: 6s, renewDeadline: 5s, retryPeriod: 500ms}"

// env is one install: an account with Roles only, a namespace for Jobs, and a webhook.
type env struct {
	*testing.T
	ctx       context.Context
	cluster   *cluster.Cluster
	account   *cluster.Account
	namespace string
	hook      *receiver.Receiver

	// The next daemon starts with these.
	binary, kubeconfig string
	watch, election    string
	// more holds further top-level lines of the config.
	more             string
	sinks, variables []string
}

func newEnv(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	return envOn(t, shared)
}

// newPrivateEnv is for tests that watch all namespaces, or restart the API server or give it flags.
func newPrivateEnv(t *testing.T, apiFlags ...string) *env {
	t.Helper()
	t.Parallel()
	c, err := cluster.Start(t.Context(), func(string) {}, apiFlags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return envOn(t, c)
}

func envOn(t *testing.T, c *cluster.Cluster) *env {
	t.Helper()
	e := &env{T: t, ctx: t.Context(), cluster: c, binary: binary}
	var err error
	e.account, err = c.NewAccount(e.ctx)
	e.must(err)
	e.must(e.account.Grant(e.ctx, cluster.StateRole, e.account.Namespace))
	e.namespace, e.hook, e.kubeconfig = e.newNamespace("jobs"), e.newReceiver(), e.account.Kubeconfig
	e.watchNamespaces(e.namespace)
	e.sinks = []string{e.hook.Sink("hook")}
	return e
}

func (e *env) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *env) until(what string, check func() error) {
	e.Helper()
	e.must(await.Until(e.ctx, what, check))
}

func (e *env) newNamespace(prefix string) string {
	e.Helper()
	namespace, err := e.cluster.NewNamespace(e.ctx, prefix)
	e.must(err)
	e.must(e.account.Grant(e.ctx, cluster.WatchRole, namespace))
	return namespace
}

func (e *env) watchNamespaces(namespaces ...string) {
	e.watch = "{namespaces: [" + strings.Join(namespaces, ", ") + "]}"
}

func (e *env) newReceiver() *receiver.Receiver {
	r := receiver.Start()
	e.Cleanup(func() {
		r.Close()
		if err := r.Faults(); err != nil {
			e.Error(err)
		}
	})
	return r
}

func (e *env) writeFile(content string) string {
	e.Helper()
	path := filepath.Join(e.TempDir(), "file")
	e.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (e *env) writeConfig() string {
	e.Helper()
	return e.writeFile(fmt.Sprintf("cluster: test\nlisten: 127.0.0.1:0\nleaderElection: %s\nwatch: %s\nsinks:\n- %s\n%s",
		cmp.Or(e.election, "{leaseDuration: 40s, renewDeadline: 30s}"), e.watch, strings.Join(e.sinks, "\n- "), e.more))
}

// launch starts a daemon, and start also waits until it is ready.
func (e *env) launch() *daemon.Daemon {
	e.Helper()
	return e.launchWith(e.writeConfig())
}

func (e *env) launchWith(configPath string) *daemon.Daemon {
	e.Helper()
	d, err := daemon.Start(e.binary, e.kubeconfig, configPath, e.variables...)
	e.must(err)
	e.Cleanup(func() {
		d.Kill()
		if strings.Contains(d.Stderr.String(), "DATA RACE") {
			e.Error(d.Stderr.String())
		} else if e.Failed() {
			e.Log("daemon:\n" + d.Stderr.Tail())
		}
	})
	return d
}

func (e *env) start() *daemon.Daemon {
	e.Helper()
	d := e.launch()
	e.must(d.AwaitReady(e.ctx))
	return d
}

// crash is kill -9. It then deletes the Lease, to spare the test the wait for its expiry.
func (e *env) crash(d *daemon.Daemon) {
	e.Helper()
	d.Kill()
	e.must(e.cluster.CoordinationV1().Leases(e.account.Namespace).Delete(e.ctx, "jobherald", metav1.DeleteOptions{}))
}

func (e *env) restartAPIServer() {
	e.Helper()
	e.cluster.StopAPIServer()
	e.must(e.cluster.StartAPIServer(e.ctx))
}

func (e *env) metric(d *daemon.Daemon, prefix string) float64 {
	e.Helper()
	value, err := d.Metric(e.ctx, prefix)
	e.must(err)
	return value
}

func (e *env) awaitMetric(d *daemon.Daemon, prefix string, want float64) {
	e.Helper()
	e.awaitMetricThat(d, prefix, func(got float64) bool { return got == want })
}

func (e *env) awaitMetricThat(d *daemon.Daemon, prefix string, holds func(float64) bool) {
	e.Helper()
	e.must(d.Until(e.ctx, prefix, func() error {
		got, err := d.Metric(e.ctx, prefix)
		return cmp.Or(err, await.That(holds(got), "it is %v", got))
	}))
}

func (e *env) awaitLog(d *daemon.Daemon, text string) daemon.LogLine {
	e.Helper()
	e.must(d.Until(e.ctx, "the log", func() error { return await.That(len(d.Logged(text)) > 0, "no line says %q", text) }))
	return d.Logged(text)[0]
}

type statusReport struct {
	Leader         string
	UnfinishedJobs int
	Sinks          []sinks.Status
}

func (r statusReport) sink(name string) sinks.Status {
	for _, sink := range r.Sinks {
		if sink.Name == name {
			return sink
		}
	}
	return sinks.Status{Pending: -1}
}

func (e *env) status() (report statusReport) {
	e.Helper()
	got := e.cli("status", "-o", "json")
	if got.code != 0 {
		e.Fatalf("status: exit code %d: %s", got.code, got.stderr)
	}
	e.must(json.Unmarshal([]byte(got.stdout), &report))
	return report
}

// awaitSaved waits until the saved state is as holds wants it.
func (e *env) awaitSaved(holds func(statusReport) bool) {
	e.Helper()
	e.until("the saved state", func() error {
		report := e.status()
		return await.That(holds(report), "it is %+v", report)
	})
}
