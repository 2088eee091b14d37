package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestCallbacksReachTheLauncherThroughACrashAndNowhereElse(t *testing.T) {
	e := harness.New(t)
	launcher, dead, stranger := e.NewReceiver(), e.NewReceiver(), e.NewReceiver()
	dead.Secret, stranger.Secret = launcher.Secret, launcher.Secret
	dead.Down()
	launcher.Answer(func(got event.Event) int {
		if got.Data.Job.Name == "forgotten" {
			return http.StatusGone
		}
		return http.StatusOK
	})
	e.Sinks = append(e.Sinks, fmt.Sprintf(`{name: callbacks, webhook: {secret: %q, callbacks: [
		{namespaces: [%s], prefix: "%s/jobs/"}, {namespaces: [%[2]s], prefix: "%[4]s/"}, {namespaces: [another], prefix: "%s/"}]}}`,
		launcher.Secret, e.Namespace, launcher.URL, dead.URL, stranger.URL))
	d := e.Start()
	for _, job := range [][2]string{
		{"waits", dead.URL + "/1"}, {"forgotten", launcher.URL + "/jobs/2"}, {"told", launcher.URL + "/jobs/3?key=planted"},
		{"climbs", launcher.URL + "/jobs/../admin?key=planted"}, {"trespasses", stranger.URL + "/"}, {"plain", ""},
	} {
		e.Create(jobs.Foreign(e.Namespace, job[0], jobs.Annotated("jobherald/callback", job[1])), jobs.FailedNow())
	}
	e.AwaitEvents(launcher, harness.EventsByJob{"told": "started failed"})
	e.AwaitMetric(d, `jobherald_callbacks_refused_total{sink="callbacks"}`, 4)
	e.AwaitSaved(func(r harness.Status) bool {
		return r.Sink("callbacks").Pending == 2 && len(r.Sink("callbacks").DeadLetters) == 2
	})
	if log := d.Stderr.String(); strings.Contains(log, "planted") || !strings.Contains(log, "/jobs/../admin") {
		e.Errorf("the log should name a refused URL, without its query:\n%s", log)
	}

	e.Crash(d)
	dead.Answer(nil)
	d = e.Start()
	e.AwaitEvents(dead, harness.EventsByJob{"waits": "started failed"})
	e.WantResult(e.ExecAsAdmin("redeliver", "--discard"), 0, "callbacks: 2 dead letters discarded")
	e.AwaitMetric(d, `jobherald_destinations{sink="callbacks"}`, 0)
	e.WantEvents(launcher.Events(), harness.EventsByJob{"told": "started failed"})
	e.WantEvents(stranger.Events(), harness.EventsByJob{})
}
