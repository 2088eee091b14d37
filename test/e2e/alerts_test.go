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
	"github.com/jobherald/jobherald/watcher/event"
)

func TestARecoveryClosesWhatAnEarlierLeaderOpened(t *testing.T) {
	e := harness.New(t)
	slack, people := e.AddSlack(""), e.NewReceiver()
	e.Sinks = append(e.Sinks, strings.Replace(people.Sink("people"), "webhook:", "alerts: {}, webhook:", 1))
	cronJob := e.NewCronJob(e.Namespace, "nightly", batchv1.CronJobSpec{Schedule: "0 2 * * *", Suspend: new(true)})
	run := func(name string, end jobs.Option) {
		e.Create(jobs.Foreign(e.Namespace, name, jobs.RunOf(cronJob)), end)
	}

	d := e.Start()
	run("nightly-1", jobs.FailedNow())
	e.AwaitSlack(d, event.JobFailed, 1)
	e.Until("the thread to be saved", func() error {
		return await.That(strings.Contains(e.SavedText(), slack.Messages()[0].Timestamp), "it is not")
	})
	e.AwaitSaved(func(s harness.Status) bool { return s.Sink("people").Pending == 0 && s.Sink("chat").Pending == 0 })
	e.Crash(d)

	run("nightly-2", jobs.Succeeded(time.Now()))
	d = e.Start()
	e.AwaitSlack(d, event.CronJobRecovered, 1)

	var got []string
	for _, m := range slack.Messages() {
		title, _, _ := strings.Cut(m.Shown(), ":")
		got = append(got, fmt.Sprintf("%s (reply: %t, updated: %t)", title, m.Thread != "", m.Update != nil))
	}
	for _, told := range people.Events() {
		got = append(got, told.Type.Short())
	}
	harness.WantEqual(e, "what was told", strings.Join(got, ", "),
		"❌ Job failed (reply: false, updated: true), ✅ CronJob recovered (reply: true, updated: false), job.failed, cronjob.recovered")
}

func TestTroubleThatOutlastsMuteUntilIsToldThen(t *testing.T) {
	e := harness.New(t)
	slack := e.AddSlack("")
	d := e.Start()
	until := time.Now().Add(5 * time.Second).Truncate(time.Second)
	e.Create(jobs.Foreign(e.Namespace, "muted", jobs.Annotated("jobherald/mute-until", until.Format(time.RFC3339))), jobs.FailedNow())
	e.Must(d.Until(e.Context(), "the message", func() error { return await.That(len(slack.Messages()) > 0, "there is none") }))
	if m := slack.Messages()[0]; m.At.Before(until) || !strings.Contains(m.Text, "muted failed") {
		e.Errorf("at %s, with a mute until %s, it said %q", m.At, until, m.Text)
	}
}
