package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

// mount is a config file that changes as the kubelet changes a ConfigMap's: by swapping a symlink to its directory.
type mount struct {
	*harness.Env
	dir string
}

func mountConfig(e *harness.Env) mount {
	m := mount{e, e.TempDir()}
	m.swap()
	e.Must(os.Symlink(filepath.Join("..data", "file"), m.path()))
	return m
}

func (m mount) path() string { return filepath.Join(m.dir, "config.yaml") }

func (m mount) swap() {
	m.Must(os.Symlink(filepath.Dir(m.WriteConfig()), filepath.Join(m.dir, "..data_tmp")))
	m.Must(os.Rename(filepath.Join(m.dir, "..data_tmp"), filepath.Join(m.dir, "..data")))
}

func (m mount) start() *daemon.Daemon {
	m.Helper()
	d := m.LaunchWithConfig(m.path())
	m.Must(d.AwaitReady(m.Context()))
	return d
}

const (
	reloadIsGood  = "jobherald_config_last_reload_successful"
	goodReloads   = `jobherald_config_reloads_total{result="success"}`
	failedReloads = `jobherald_config_reloads_total{result="failure"}`
)

func TestASwappedConfigMapReloadsTheLeaderAndTheFollower(t *testing.T) {
	e := harness.New(t)
	wrong, right, added := e.NewReceiver(), e.NewReceiver(), e.NewReceiver()
	wrong.Down()
	e.Sinks = []string{e.Hook.Sink("hook"), wrong.Sink("moves")}
	m := mountConfig(e)
	leader, follower := m.start(), m.start()
	e.CreateForeign("before", jobs.FailedNow())
	e.AwaitMetric(leader, `jobherald_queue_depth{sink="moves"}`, 2)

	e.Sinks = []string{e.Hook.Sink("hook"), right.Sink("moves"), added.Sink("added")}
	m.swap()
	e.AwaitMetric(leader, goodReloads, 1)
	e.AwaitMetric(follower, goodReloads, 1)
	e.CreateForeign("during", jobs.FailedNow())
	e.AwaitEvents(added, harness.EventsByJob{"during": "started failed"})
	e.Must(leader.Terminate())
	e.CreateForeign("after", jobs.FailedNow())

	all := harness.EventsByJob{"before": "started failed", "during": "started failed", "after": "started failed"}
	e.Expect(follower, all)
	e.AwaitMetric(follower, "jobherald_queue_depth", 0)
	e.WantEvents(right.Events(), all)
	e.WantEvents(added.Events(), harness.EventsByJob{"during": "started failed", "after": "started failed"})
	harness.WantEqual(e, "the number of calls for a restart", len(follower.Logged("need a restart")), 0)
}

func TestABadFileLeavesTheOldOneInForce(t *testing.T) {
	e := harness.New(t)
	m := mountConfig(e)
	d := m.start()
	harness.WantEqual(e, "the gauge at the start", e.Metric(d, reloadIsGood), 1)
	good, err := os.ReadFile(m.path())
	e.Must(err)
	late := filepath.Join(e.TempDir(), "url")
	for i, bad := range [][2]string{
		{"sinks: [{name: hook, webhok: {}}]", `unknown key "webhok"`},
		{"", "it is empty"},
		{strings.Replace(string(good), "cluster: test", "cluster: other", 1) + fmt.Sprintf("- {name: late, webhook: {urlFile: %q}}", late), "no such file"},
	} {
		e.Must(os.WriteFile(m.path(), []byte(bad[0]), 0o600))
		e.AwaitMetric(d, failedReloads, float64(i+1))
		e.Until("the log", func() error {
			lines := d.Logged("config not reloaded")
			return await.That(len(lines) > i && strings.Contains(lines[i].Err, bad[1]), "it has %+v", lines)
		})
	}
	harness.WantEqual(e, "the gauge", e.Metric(d, reloadIsGood), 0)
	e.CreateForeign("meanwhile", jobs.FailedNow())
	e.Expect(d, harness.EventsByJob{"meanwhile": "started failed"})

	e.Must(os.WriteFile(late, []byte(e.Hook.URL), 0o600))
	e.AwaitMetric(d, reloadIsGood, 1)
	e.AwaitLog(d, "need a restart")
	if !strings.Contains(d.Stderr.String(), `"keys":"cluster"`) {
		e.Error("the log does not name the key that waits")
	}
}

func TestSIGHUPsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	e := harness.New(t)
	m := mountConfig(e)
	d, want := m.start(), harness.EventsByJob{}
	d.Signal(syscall.SIGHUP) // the file is unchanged
	e.AwaitMetric(d, goodReloads, 1)
	for round := range 10 {
		e.Sinks = []string{fmt.Sprintf("{name: hook, webhook: {url: %q, secret: %q, timeout: %ds}}", e.Hook.URL, e.Hook.Secret, 20+round)}
		m.swap()
		// The reload comes while the round's first request is being answered.
		hangUp := sync.OnceFunc(func() {
			d.Signal(syscall.SIGHUP)
			_ = await.Until(e.Context(), "the reload", func() error {
				return await.That(len(d.Logged("config reloaded")) > round+1, "there has been none")
			})
		})
		e.Hook.Answer(func(event.Event) int { hangUp(); return http.StatusOK })
		e.CreateMany(fmt.Sprint("round", round), 10, jobs.FailedNow())
		for i := range 10 {
			want[fmt.Sprintf("round%d-%d", round, i)] = "started failed"
		}
		e.AwaitEvents(e.Hook, want)
	}
	e.Expect(d, want)
	harness.WantEqual(e, "the number of arrivals, with the marker's", len(e.Hook.Arrivals()), 202)
}
