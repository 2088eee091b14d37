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
	"github.com/jobherald/jobherald/watcher/event"
)

// mount is a config file that changes as the kubelet changes a ConfigMap's: by swapping a symlink to its directory.
type mount struct {
	*env
	dir string
}

func (e *env) mountConfig() mount {
	m := mount{e, e.TempDir()}
	m.swap()
	e.must(os.Symlink(filepath.Join("..data", "file"), m.path()))
	return m
}

func (m mount) path() string { return filepath.Join(m.dir, "config.yaml") }

func (m mount) swap() {
	m.must(os.Symlink(filepath.Dir(m.writeConfig()), filepath.Join(m.dir, "..data_tmp")))
	m.must(os.Rename(filepath.Join(m.dir, "..data_tmp"), filepath.Join(m.dir, "..data")))
}

func (m mount) start() *daemon.Daemon {
	m.Helper()
	d := m.launchWith(m.path())
	m.must(d.AwaitReady(m.ctx))
	return d
}

const (
	reloadIsGood  = "jobherald_config_last_reload_successful"
	goodReloads   = `jobherald_config_reloads_total{result="success"}`
	failedReloads = `jobherald_config_reloads_total{result="failure"}`
)

func TestASwappedConfigMapReloadsTheLeaderAndTheFollower(t *testing.T) {
	e := newEnv(t)
	wrong, right, added := e.newReceiver(), e.newReceiver(), e.newReceiver()
	wrong.Down()
	e.sinks = []string{e.hook.Sink("hook"), wrong.Sink("moves")}
	m := e.mountConfig()
	leader, follower := m.start(), m.start()
	e.foreign("before", failed())
	e.awaitMetric(leader, `jobherald_queue_depth{sink="moves"}`, 2)

	e.sinks = []string{e.hook.Sink("hook"), right.Sink("moves"), added.Sink("added")}
	m.swap()
	e.awaitMetric(leader, goodReloads, 1)
	e.awaitMetric(follower, goodReloads, 1)
	e.foreign("during", failed())
	e.awaitStories(added, stories{"during": "started failed"})
	e.must(leader.Terminate())
	e.foreign("after", failed())

	all := stories{"before": "started failed", "during": "started failed", "after": "started failed"}
	e.expect(follower, all)
	e.awaitMetric(follower, "jobherald_queue_depth", 0)
	e.wantStories(right.Events(), all)
	e.wantStories(added.Events(), stories{"during": "started failed", "after": "started failed"})
	wantEqual(e, "the number of calls for a restart", len(follower.Logged("need a restart")), 0)
}

func TestABadFileLeavesTheOldOneInForce(t *testing.T) {
	e := newEnv(t)
	m := e.mountConfig()
	d := m.start()
	wantEqual(e, "the gauge at the start", e.metric(d, reloadIsGood), 1)
	good, err := os.ReadFile(m.path())
	e.must(err)
	late := filepath.Join(e.TempDir(), "url")
	for i, bad := range [][2]string{
		{"sinks: [{name: hook, webhok: {}}]", `unknown key "webhok"`},
		{"", "it is empty"},
		{strings.Replace(string(good), "cluster: test", "cluster: other", 1) + fmt.Sprintf("- {name: late, webhook: {urlFile: %q}}", late), "no such file"},
	} {
		e.must(os.WriteFile(m.path(), []byte(bad[0]), 0o600))
		e.awaitMetric(d, failedReloads, float64(i+1))
		e.until("the log", func() error {
			lines := d.Logged("config not reloaded")
			return await.That(len(lines) > i && strings.Contains(lines[i].Err, bad[1]), "it has %+v", lines)
		})
	}
	wantEqual(e, "the gauge", e.metric(d, reloadIsGood), 0)
	e.foreign("meanwhile", failed())
	e.expect(d, stories{"meanwhile": "started failed"})

	e.must(os.WriteFile(late, []byte(e.hook.URL), 0o600))
	e.awaitMetric(d, reloadIsGood, 1)
	e.awaitLog(d, "need a restart")
	if !strings.Contains(d.Stderr.String(), `"keys":"cluster"`) {
		e.Error("the log does not name the key that waits")
	}
}

func TestSIGHUPsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	e := newEnv(t)
	m := e.mountConfig()
	d, want := m.start(), stories{}
	d.Signal(syscall.SIGHUP) // the file is unchanged
	e.awaitMetric(d, goodReloads, 1)
	for round := range 10 {
		e.sinks = []string{fmt.Sprintf("{name: hook, webhook: {url: %q, secret: %q, timeout: %ds}}", e.hook.URL, e.hook.Secret, 20+round)}
		m.swap()
		// The reload comes while the round's first request is being answered.
		hangUp := sync.OnceFunc(func() {
			d.Signal(syscall.SIGHUP)
			_ = await.Until(e.ctx, "the reload", func() error {
				return await.That(len(d.Logged("config reloaded")) > round+1, "there has been none")
			})
		})
		e.hook.Answer(func(event.Event) int { hangUp(); return http.StatusOK })
		e.many(fmt.Sprint("round", round), 10, failed())
		for i := range 10 {
			want[fmt.Sprintf("round%d-%d", round, i)] = "started failed"
		}
		e.awaitStories(e.hook, want)
	}
	e.expect(d, want)
	wantEqual(e, "the number of arrivals, with the marker's", len(e.hook.Arrivals()), 202)
}
