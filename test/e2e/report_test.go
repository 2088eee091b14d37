package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestAReportNamesRealTroubleAndTheMetricsCountItsRuns(t *testing.T) {
	e := harness.New(t)
	slack := e.NewSlack()
	e.Sinks = append(e.Sinks, fmt.Sprintf(`{name: chat, events: [cronjob.suspended], report: {schedule: "* * * * *"}, slack: {%s}}`, slack.Login()))
	d := e.Start()
	cronJob := e.NewCronJob(e.Namespace, "nightly", batchv1.CronJobSpec{Schedule: "0 0 1 1 *"})
	labels := fmt.Sprintf(`{kind="CronJob",namespace=%q,`, e.Namespace)
	e.AwaitMetric(d, "jobherald_series_state"+labels+`series="nightly",state="unknown"}`, 1)
	began := time.Now().Add(-time.Hour)
	e.Create(jobs.Foreign(e.Namespace, "nightly-1", jobs.RunOf(cronJob)), jobs.Started(began), jobs.Failed(began.Add(42*time.Second), "it failed"))
	e.AwaitMetric(d, "jobherald_series_state"+labels+`series="nightly",state="failing"}`, 1)
	harness.WantEqual(e, "the failed runs", e.Metric(d, "jobherald_series_runs_total"+labels+`outcome="failed"`), 1)
	harness.WantEqual(e, "all runs", e.Metric(d, "jobherald_series_runs_total"), 1)
	harness.WantEqual(e, "the duration", e.Metric(d, "jobherald_series_last_duration_seconds"), 42)
	e.Until("the report", func() error {
		var shown []string
		for _, m := range slack.Messages() {
			shown = append(shown, m.Shown())
		}
		all := strings.Join(shown, "\n")
		return await.That(strings.Contains(all, e.Namespace+"/nightly: failing for ") && strings.Contains(all, "1 failed from"), "Slack has %s", all)
	})
	e.WantResult(e.Exec("check", "--config", e.WriteConfig(), "--send"), 0, "sink chat: ok, to #alerts; with a sample report, and the next real one is due ")
}
