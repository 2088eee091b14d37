package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAStormOfRealJobsIsNamedInFewPosts(t *testing.T) {
	const count = 200
	e := harness.New(t)
	slack := e.AddSlack("")
	d := e.Start()
	for i := range count {
		e.Create(jobs.Real(e.Namespace, fmt.Sprintf("storm-%03d", i), fmt.Sprint(1+i%3)))
	}
	e.AwaitSlack(d, event.JobFailed, count)

	namedAt := map[string]time.Time{}
	for _, m := range slack.Messages() {
		for _, name := range regexp.MustCompile(`storm-\d{3}`).FindAllString(m.Text, -1) {
			namedAt[name] = m.At
		}
	}
	var first, last time.Time
	var longest time.Duration
	for _, arrival := range e.Hook.Arrivals() {
		if arrival.Type == event.JobFailed {
			first, last = cmp.Or(first, arrival.Time), arrival.Time
			longest = max(longest, namedAt[arrival.Data.Job.Name].Sub(arrival.Time))
		}
	}
	// How fast the Job controller fails them depends on the machine, so sinks/slack has the bounds, on its own clock.
	t.Logf("%d Jobs failed within %s; %d posts named each within %s", count, last.Sub(first), len(slack.Messages()), longest.Round(time.Second/10))
	harness.WantEqual(e, "the number of Jobs named", len(namedAt), count)
	if !slices.ContainsFunc(slack.Messages(), func(m slackapi.Message) bool { return strings.Contains(m.Text, "Job failed: Error, exit code 2 (") }) {
		e.Error("no digest groups Jobs by their cause")
	}
}

func TestAStreakStaysQuietThroughAChangeOfLeader(t *testing.T) {
	const failures = 120
	e := harness.New(t)
	slack := e.AddSlack(fmt.Sprintf(`teams: [{namespaces: [%s], allowChannels: ["#team-*"], allowMentions: [S0123ABCD]}]`, e.Namespace))
	slack.AddChannel("#team-a", true)
	cronJob, err := e.Cluster.BatchV1().CronJobs(e.Namespace).Create(e.Context(), &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: "minutely", Annotations: map[string]string{"jobherald/slack-channel": "#team-a", "jobherald/slack-mention": "S0123ABCD"}},
		Spec: batchv1.CronJobSpec{
			Schedule: "* * * * *", Suspend: new(true), FailedJobsHistoryLimit: new(int32(failures)),
			JobTemplate: batchv1.JobTemplateSpec{Spec: jobs.Real("", "", "0").Spec},
		},
	}, metav1.CreateOptions{})
	e.Must(err)
	// The test makes the runs itself, and dates their ends a minute apart.
	began := time.Now()
	run := func(minute int, end func(time.Time) jobs.Option) {
		job := jobs.Foreign(e.Namespace, fmt.Sprint("minutely-", minute), jobs.RunOf(cronJob))
		e.Create(job, end(began.Add(time.Duration(minute)*time.Minute)))
	}
	d, follower := e.Start(), e.Start()
	e.Create(jobs.Foreign(e.Namespace, "muted", jobs.Annotated("jobherald/mute-until", began.Add(time.Hour).Format(time.RFC3339))), jobs.FailedNow())
	for minute := range failures {
		run(minute, func(at time.Time) jobs.Option { return jobs.Failed(at, "it failed") })
		if minute == failures/4 {
			e.AwaitSlack(d, event.JobFailed, minute+2)
			e.Must(d.Terminate())
			d = follower
		}
	}
	e.AwaitSlack(d, event.JobFailed, failures+1)
	run(failures, jobs.Succeeded)
	e.AwaitSlack(d, event.CronJobRecovered, 1)

	var seen []string
	for _, m := range slack.Messages() {
		if m.InChannel() {
			title, _, _ := strings.Cut(m.Shown(), ":")
			seen = append(seen, fmt.Sprint(m.Channel, " ", title, " ", m.Pings(), " updated: ", m.Update != nil))
		}
	}
	t.Logf("%d messages in the channel, and %d more in its thread", len(seen), len(slack.Messages())-len(seen))
	harness.WantEqual(e, "the channel", strings.Join(seen, "\n"), `#team-a ❌ Job failed [<!subteam^S0123ABCD>] updated: true
#team-a ❌ Job failed [<!subteam^S0123ABCD>] updated: false
#team-a ✅ CronJob recovered [] updated: false`)
}
