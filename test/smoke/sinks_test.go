package smoke

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/standin/slackapi"
)

func TestTwoReplicasTellSlackNATSAndAWebhookOnce(t *testing.T) {
	e := harness.New(t)
	slack, quietSlack, bus := e.NewSlack(), e.NewSlack(), e.NewBroker()
	e.Must(bus.Start())
	e.Sinks = append(e.Sinks, bus.Sink("bus"), "{name: log, console: {format: json}}",
		fmt.Sprintf("{name: bot, events: [job.failed, job.succeeded], match: {selector: team=billing}, slack: {%s}}", slack.Login()),
		fmt.Sprintf("{name: incoming, slack: {webhookURL: %q}}", quietSlack.WebhookURL))
	leader, follower := e.Start(), e.Start()

	billing := jobs.Labelled("team", "billing")
	e.Create(jobs.Real(e.Namespace, "report.v1.2", "0", billing))
	e.Create(jobs.Real(e.Namespace, "migrate", "3", billing))
	want := harness.EventsByJob{"report.v1.2": "started succeeded", "migrate": "started failed"}
	e.Expect(leader, want)
	e.AwaitMetric(leader, "jobherald_queue_depth", 0)

	texts := func(slack *slackapi.Server) string {
		var lines []string
		for _, m := range slack.Messages() {
			line, _, _ := strings.Cut(strings.TrimPrefix(m.Text, "Job "+e.Namespace+"/"), " after")
			lines = append(lines, line)
		}
		return strings.Join(append(slices.Sorted(slices.Values(lines)), slack.Invalid()...), ", ")
	}
	harness.WantEqual(e, "what the bot posted", texts(slack), "migrate failed, report.v1.2 succeeded")
	harness.WantEqual(e, "what Slack gets by default", texts(quietSlack), "migrate failed")

	messages, err := bus.Read(e.Context())
	e.Must(err)
	harness.WantEqual(e, "the number of messages on NATS", len(messages), len(e.Hook.Arrivals()))
	for _, m := range messages {
		sameBytes := slices.ContainsFunc(e.Hook.Arrivals(), func(a receiver.Arrival) bool { return bytes.Equal(a.Body, m.Body) })
		if !sameBytes || !strings.Contains(leader.Stdout.String(), string(m.Body)+"\n") {
			e.Errorf("the webhook or the console lacks %s", m.Body)
		}
	}
	successes, err := bus.Read(e.Context(), "jobherald.test."+e.Namespace+"._.report_v1_2.job.succeeded", "jobherald.*.*.*.*.job.failed")
	e.Must(err)
	harness.WantEqual(e, "the number of messages under the filters", len(successes), 2)
	harness.WantEqual(e, "the follower's output", follower.Stdout.String(), "")
}

func TestCheckSendReachesEachSinkWithoutACluster(t *testing.T) {
	e := harness.New(t)
	slack, bus := e.NewSlack(), e.NewBroker()
	e.Must(bus.Start())
	e.Environment = []string{"KUBECONFIG=" + os.DevNull}
	e.Sinks = append(e.Sinks, bus.Sink("bus"),
		"{name: chat, slack: {"+slack.Login()+"}}")
	e.WantResult(e.Exec("check", "--config", e.WriteConfig()), 0, "retryFor: 24h", "token: <secret>")
	harness.WantEqual(e, "the number of events without --send", len(e.Hook.Events()), 0)

	e.WantResult(e.Exec("check", "--config", e.WriteConfig(), "--send"), 0, "sink hook: ok", "sink bus: ok", "sink chat: ok")
	messages, err := bus.Read(e.Context(), "jobherald.test._._._.check.test")
	e.Must(err)
	harness.WantEqual(e, "the number of test events", [...]int{len(e.Hook.Events()), len(messages), len(slack.Messages())}, [...]int{1, 1, 1})

	e.Hook.Down()
	e.WantResult(e.Exec("check", "--config", e.WriteConfig(), "--send"), 1, "sink hook: FAILED: HTTP 503", "sink bus: ok")
}
