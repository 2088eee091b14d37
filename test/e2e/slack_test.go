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

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// addSlack adds the sink "chat", with more settings for its block.
func (e *env) addSlack(settings string) *slackapi.Server {
	slack := e.newSlack()
	e.sinks = append(e.sinks, fmt.Sprintf("{name: chat, slack: {%s, %s}}", slack.Login(), settings))
	e.Cleanup(func() {
		if len(slack.Invalid()) > 0 || slack.Limited() > 0 {
			e.Errorf("%d requests met a rate limit, and these broke Slack's rules: %q", slack.Limited(), slack.Invalid())
		}
	})
	return slack
}

// awaitSlack waits until the hook has so many events of a type, and Slack has been told all that came with them.
func (e *env) awaitSlack(d *daemon.Daemon, eventType event.Type, count int) {
	e.Helper()
	e.must(d.Until(e.ctx, eventType.Short(), func() error {
		got := slices.DeleteFunc(e.hook.Events(), func(got event.Event) bool { return got.Type != eventType })
		return await.That(len(got) >= count, "the hook has %d", len(got))
	}))
	e.awaitMetric(d, "jobherald_queue_depth", 0)
}

func TestAStormOfRealJobsIsNamedInFewPosts(t *testing.T) {
	const count = 200
	e := newEnv(t)
	slack := e.addSlack("")
	d := e.start()
	for i := range count {
		e.create(jobs.Real(e.namespace, fmt.Sprintf("storm-%03d", i), fmt.Sprint(1+i%3)))
	}
	e.awaitSlack(d, event.JobFailed, count)

	namedAt := map[string]time.Time{}
	for _, m := range slack.Messages() {
		for _, name := range regexp.MustCompile(`storm-\d{3}`).FindAllString(m.Text, -1) {
			namedAt[name] = m.At
		}
	}
	var first, last time.Time
	var longest time.Duration
	for _, arrival := range e.hook.Arrivals() {
		if arrival.Type == event.JobFailed {
			first, last = cmp.Or(first, arrival.Time), arrival.Time
			longest = max(longest, namedAt[arrival.Data.Job.Name].Sub(arrival.Time))
		}
	}
	// How fast the Job controller fails them depends on the machine, so test/slack has the bounds, on its own clock.
	t.Logf("%d Jobs failed within %s; %d posts named each within %s", count, last.Sub(first), len(slack.Messages()), longest.Round(time.Second/10))
	wantEqual(e, "the number of Jobs named", len(namedAt), count)
	if !slices.ContainsFunc(slack.Messages(), func(m slackapi.Message) bool { return strings.Contains(m.Text, "Job failed: Error, exit code 2 (") }) {
		e.Error("no digest groups Jobs by their cause")
	}
}

func TestAStreakStaysQuietThroughAChangeOfLeader(t *testing.T) {
	const failures = 120
	e := newEnv(t)
	slack := e.addSlack(fmt.Sprintf(`teams: [{namespaces: [%s], allowChannels: ["#team-*"], allowMentions: [S0123ABCD]}]`, e.namespace))
	slack.AddChannel("#team-a", true)
	cronJob, err := e.cluster.BatchV1().CronJobs(e.namespace).Create(e.ctx, &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: "minutely", Annotations: map[string]string{"jobherald/slack-channel": "#team-a", "jobherald/slack-mention": "S0123ABCD"}},
		Spec: batchv1.CronJobSpec{
			Schedule: "* * * * *", Suspend: new(true), FailedJobsHistoryLimit: new(int32(failures)),
			JobTemplate: batchv1.JobTemplateSpec{Spec: jobs.Real("", "", "0").Spec},
		},
	}, metav1.CreateOptions{})
	e.must(err)
	// The test makes the runs itself, and dates their ends a minute apart.
	began := time.Now()
	run := func(minute int, end func(time.Time) jobs.Option) {
		job := jobs.Foreign(e.namespace, fmt.Sprint("minutely-", minute), jobs.RunOf(cronJob))
		e.create(job, end(began.Add(time.Duration(minute)*time.Minute)))
	}
	d, follower := e.start(), e.start()
	e.create(jobs.Foreign(e.namespace, "muted", jobs.Annotated("jobherald/mute-until", began.Add(time.Hour).Format(time.RFC3339))), failed())
	for minute := range failures {
		run(minute, func(at time.Time) jobs.Option { return jobs.Failed(at, "it failed") })
		if minute == failures/4 {
			e.awaitSlack(d, event.JobFailed, minute+2)
			e.must(d.Terminate())
			d = follower
		}
	}
	e.awaitSlack(d, event.JobFailed, failures+1)
	run(failures, jobs.Succeeded)
	e.awaitSlack(d, event.CronJobRecovered, 1)

	var seen []string
	for _, m := range slack.Messages() {
		if m.InChannel() {
			title, _, _ := strings.Cut(m.Shown(), ":")
			seen = append(seen, fmt.Sprint(m.Channel, " ", title, " ", m.Pings(), " updated: ", m.Update != nil))
		}
	}
	t.Logf("%d messages in the channel, and %d more in its thread", len(seen), len(slack.Messages())-len(seen))
	wantEqual(e, "the channel", strings.Join(seen, "\n"), `#team-a ❌ Job failed [<!subteam^S0123ABCD>] updated: true
#team-a ❌ Job failed [<!subteam^S0123ABCD>] updated: false
#team-a ✅ CronJob recovered [] updated: false`)
}
