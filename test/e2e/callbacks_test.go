package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestCallbacksReachTheLauncherThroughACrashAndNowhereElse(t *testing.T) {
	e := newEnv(t)
	launcher, dead, stranger := e.newReceiver(), e.newReceiver(), e.newReceiver()
	dead.Secret, stranger.Secret = launcher.Secret, launcher.Secret
	dead.Down()
	launcher.Answer(func(got event.Event) int {
		if got.Data.Job.Name == "forgotten" {
			return http.StatusGone
		}
		return http.StatusOK
	})
	e.sinks = append(e.sinks, fmt.Sprintf(`{name: callbacks, webhook: {secret: %q, callbacks: [
		{namespaces: [%s], prefix: "%s/jobs/"}, {namespaces: [%[2]s], prefix: "%[4]s/"}, {namespaces: [another], prefix: "%s/"}]}}`,
		launcher.Secret, e.namespace, launcher.URL, dead.URL, stranger.URL))
	d := e.start()
	for _, job := range [][2]string{
		{"waits", dead.URL + "/1"}, {"forgotten", launcher.URL + "/jobs/2"}, {"told", launcher.URL + "/jobs/3?key=planted"},
		{"climbs", launcher.URL + "/jobs/../admin?key=planted"}, {"trespasses", stranger.URL + "/"}, {"plain", ""},
	} {
		e.create(jobs.Foreign(e.namespace, job[0], jobs.Annotated("jobherald/callback", job[1])), failed())
	}
	e.awaitStories(launcher, stories{"told": "started failed"})
	e.awaitMetric(d, `jobherald_callbacks_refused_total{sink="callbacks"}`, 4)
	e.awaitSaved(func(r statusReport) bool {
		return r.sink("callbacks").Pending == 2 && len(r.sink("callbacks").DeadLetters) == 2
	})
	if log := d.Stderr.String(); strings.Contains(log, "planted") || !strings.Contains(log, "/jobs/../admin") {
		e.Errorf("the log should name a refused URL, without its query:\n%s", log)
	}

	e.crash(d)
	dead.Answer(nil)
	d = e.start()
	e.awaitStories(dead, stories{"waits": "started failed"})
	e.wantResult(e.cli("redeliver", "--discard"), 0, "callbacks: 2 dead letters discarded")
	e.awaitMetric(d, `jobherald_destinations{sink="callbacks"}`, 0)
	e.wantStories(launcher.Events(), stories{"told": "started failed"})
	e.wantStories(stranger.Events(), stories{})
}
