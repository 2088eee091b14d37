package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestWhatIsBrokenAtTheFirstStartIsAnAlertAndProgramsGetNoOldEvents(t *testing.T) {
	p := newPaged(t)
	slack := p.AddSlack("")
	failed := func(at time.Time) jobs.Option { return jobs.Failed(at, "it failed") }
	history := func(name string, ends ...func(time.Time) jobs.Option) {
		cronJob := newIdleCronJob(p.Env, name)
		for i, end := range ends {
			p.Create(jobs.Foreign(p.Namespace, fmt.Sprint(name, "-", i), jobs.RunOf(cronJob)), end(time.Now().Add(time.Duration(i-len(ends))*time.Hour)))
		}
	}
	history("nightly", jobs.Succeeded, failed, failed, failed)
	history("weekly", failed)
	history("mended", failed, jobs.Succeeded)
	history("new")
	p.CreateForeign("old-failure", failed(time.Now().Add(-time.Hour)))
	running := p.CreateForeign("running", jobs.StartedNow())

	d := p.Start()
	alerts := p.awaitOpen("CronJob/nightly", "CronJob/weekly")
	harness.WantEqual(p.Env, "the state", alerts["CronJob/nightly"].State, event.StateFailing)
	p.WantResult(p.ExecAsAdmin("alert", "list"), 0, alerts["CronJob/nightly"].ID, p.Namespace+"/nightly", "failing", "nightly-3")
	p.AwaitMetric(d, `jobherald_cronjob_consecutive_failures{cronjob="nightly"`, 3)
	awaitChat(p.Env, slack, "nightly", "weekly")
	p.Expect(d, harness.EventsByJob{})
	for _, known := range []string{"new", "mended", "running"} {
		p.wantWarning(known, false)
	}
	p.wantWarning("nighty", true)

	// The next leader tells nobody again.
	p.Must(d.Terminate())
	d = p.Start()
	p.Expect(d, harness.EventsByJob{})
	p.AwaitMetric(d, "jobherald_queue_depth", 0)
	harness.WantEqual(p.Env, "the posts", len(slack.Messages()), 1)
	harness.WantEqual(p.Env, "the pages", len(p.pagerDuty.Events()), 2)
	harness.WantEqual(p.Env, "the ID", p.alerts()["CronJob/nightly"].ID, alerts["CronJob/nightly"].ID)

	p.SetStatus(running, jobs.SucceededNow())
	p.Expect(d, harness.EventsByJob{"running": "succeeded"})
}

func (o onCall) wantWarning(series string, want bool) {
	o.Helper()
	got := o.ExecAsAdmin("silence", "add", o.Namespace+"/"+series, "--for", "1h")
	o.WantResult(got, 0, "is silenced until")
	harness.WantEqual(o.Env, "whether it warns of "+series, strings.Contains(got.Stderr, "matches no known series"), want)
}
