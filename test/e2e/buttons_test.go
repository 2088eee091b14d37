package e2e

import (
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/slackapi"
)

// awaitControls returns the first message once they hold want.
func awaitControls(e *harness.Env, slack *slackapi.Server, want string) (first slackapi.Message) {
	e.Helper()
	e.Until("the first message", func() error {
		if messages := slack.Messages(); len(messages) > 0 {
			first = messages[0]
		}
		return await.That(first.Timestamp != "" && strings.Contains(first.Controls(), want), "it has %q, want %q", first.Controls(), want)
	})
	return first
}

func TestSlacksButtonsActOnTheOneListOfAlertsThroughAChangeOfLeader(t *testing.T) {
	e := harness.New(t)
	slack := e.NewSlack()
	e.Sinks = append(e.Sinks, "{name: chat, slack: {"+slack.LoginWithButtons()+"}}")
	leader, follower := e.Start(), e.Start()
	e.CreateForeign("export", jobs.FailedNow())
	m := awaitControls(e, slack, "[Acknowledge] [Silence] [Resolve]")
	harness.WantEqual(e, "the number of connections", slack.Connections(), 1)
	deliver := func(c *slackapi.Click, want string) {
		e.Helper()
		e.Until("a connection", func() error { return slack.Deliver(c) })
		var answer string
		e.Until("the answer", func() (err error) { answer, err = slack.Answer(c); return err })
		if !strings.Contains(answer, want) {
			e.Errorf("the answer is %q, want %q", answer, want)
		}
	}
	click := func(user, label string) *slackapi.Click {
		c, err := slack.NewClick(m, user, label)
		e.Must(err)
		return c
	}

	silence := click("ana", "Silence for 1 hour")
	deliver(silence, "silenced by ana (Slack)")
	e.WantResult(e.ExecAsAdmin("alert", "ack", e.Namespace+"/export", "--by", "bo"), 0)
	awaitControls(e, slack, "Acknowledged by bo")

	e.Must(leader.Terminate())
	e.AwaitMetric(follower, "jobherald_leader", 1)
	e.AwaitLog(follower, "watching Jobs")
	deliver(silence, "counts once")
	harness.WantEqual(e, "the number of silences", strings.Count(e.ExecAsAdmin("silence", "list").Stdout, "ana (Slack)"), 1)
	deliver(click("cy", "Resolve"), "The alert has ended.")
	e.Until("the end", func() error {
		first := slack.Messages()[0]
		return await.That(first.Update != nil && first.Controls() == "", "the message has %q", first.Controls())
	})
	e.WantResult(e.ExecAsAdmin("alert", "list", "-o", "json"), 0, "[]")
	if len(slack.Invalid()) > 0 || strings.Contains(e.SavedText()+leader.Stderr.String(), slack.AppToken) {
		e.Errorf("the app token has leaked, or these broke Slack's rules: %q", slack.Invalid())
	}
}

func TestStatusSaysWhyThereAreNoButtons(t *testing.T) {
	e := harness.New(t)
	slack := e.AddSlack("appToken: xapp-wrong-token")
	e.AwaitMetric(e.Start(), `jobherald_sink_problem{sink="chat"}`, 1)
	e.CreateForeign("export", jobs.FailedNow())
	harness.WantEqual(e, "the buttons", awaitControls(e, slack, "").Controls(), "")
	e.AwaitSaved(func(s harness.Status) bool {
		return len(s.Sinks) > 1 && s.Sink("chat").Problem != "" && s.Sink("chat").Pending == 0
	})
	e.WantResult(e.ExecAsAdmin("status", "--check"), 1, "sink chat: messages go out without buttons: appToken is refused with invalid_auth")
}
