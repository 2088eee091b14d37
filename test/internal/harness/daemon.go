package harness

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/daemon"
)

// Launch starts a daemon and does not wait for it.
func (e *Env) Launch() *daemon.Daemon {
	e.Helper()
	return e.LaunchWithConfig(e.WriteConfig())
}

// LaunchWithConfig is Launch with a config file of the test's own. A data race in the daemon fails the test.
func (e *Env) LaunchWithConfig(configPath string) *daemon.Daemon {
	e.Helper()
	d, err := daemon.Start(e.Binary, e.Kubeconfig, configPath, e.Environment...)
	e.Must(err)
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

// Start starts a daemon and waits until it is ready.
func (e *Env) Start() *daemon.Daemon {
	e.Helper()
	d := e.Launch()
	e.Must(d.AwaitReady(e.Context()))
	return d
}

// Crash is kill -9. It then deletes the Lease, to spare the test the wait for its expiry.
func (e *Env) Crash(d *daemon.Daemon) {
	e.Helper()
	d.Kill()
	e.Must(e.Cluster.CoordinationV1().Leases(e.Account.Namespace).Delete(e.Context(), "jobherald", metav1.DeleteOptions{}))
}

// Metric returns the sum of the series that start with prefix.
func (e *Env) Metric(d *daemon.Daemon, prefix string) float64 {
	e.Helper()
	value, err := d.Metric(e.Context(), prefix)
	e.Must(err)
	return value
}

// AwaitMetric waits until that sum is want.
func (e *Env) AwaitMetric(d *daemon.Daemon, prefix string, want float64) {
	e.Helper()
	e.AwaitMetricThat(d, prefix, func(got float64) bool { return got == want })
}

// AwaitMetricThat waits until that sum satisfies holds.
func (e *Env) AwaitMetricThat(d *daemon.Daemon, prefix string, holds func(float64) bool) {
	e.Helper()
	e.Must(d.Until(e.Context(), prefix, func() error {
		got, err := d.Metric(e.Context(), prefix)
		return cmp.Or(err, await.That(holds(got), "it is %v", got))
	}))
}

// AwaitLog returns the first log line whose message holds text.
func (e *Env) AwaitLog(d *daemon.Daemon, text string) daemon.LogLine {
	e.Helper()
	e.Must(d.Until(e.Context(), "the log", func() error { return await.That(len(d.Logged(text)) > 0, "no line says %q", text) }))
	return d.Logged(text)[0]
}
