package report_test

import (
	"bytes"
	"fmt"
	"io"
	"mime/quotedprintable"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/email"
	"github.com/jobherald/jobherald/sinks/msteams"
	"github.com/jobherald/jobherald/sinks/slack"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/test/standin/teamsapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// services are the three that take reports. Their stand-ins refuse what is past a limit.
type services struct {
	clock sinksim.Clock
	slack *slackapi.Server
	teams *teamsapi.Server
	mail  *mailserver.Server
}

func startServices(t *testing.T) *services {
	t.Helper()
	t.Parallel()
	s := &services{slack: slackapi.Start(), teams: teamsapi.Start()}
	s.mail, s.slack.Now, s.teams.Now = mailserver.Start(t, mailserver.NoTLS, s.clock.Now), s.clock.Now, s.clock.Now
	s.slack.Config.SetKeepAlivesEnabled(false)
	s.teams.Config.SetKeepAlivesEnabled(false)
	t.Cleanup(func() {
		s.slack.Close()
		s.teams.Close()
		if len(s.slack.Invalid())+s.slack.Limited()+len(s.teams.Lost()) > 0 {
			t.Errorf("Slack refused %q, and Teams lost %q", s.slack.Invalid(), s.teams.Lost())
		}
	})
	return s
}

func (s *services) sink(slackTeams string) sinksim.Sink {
	entries := fmt.Sprintf("{name: it, %s, slack: {%s, %s}}, {name: office, %[1]s, msteams: {webhookURL: %[4]q}}, {name: mail, %[1]s, email: {%[5]s, to: [%[6]s]}}",
		onlyReports, s.slack.Login(), slackTeams, s.teams.WebhookURL, s.mail.Login(), ops)
	return sinksim.Sink{Kind: slack.Kind(), OtherKinds: []sinks.Kind{msteams.Kind(), email.Kind()}, File: sinksim.WithPage(entries, "https://jobs.example.com")}
}

// shown has the one message that each has been sent.
func (s *services) shown(w *sinksim.World) map[string]string {
	w.Helper()
	w.Settle()
	messages, cards, mails := s.slack.Messages(), s.teams.Cards(), s.mail.Mailbox(ops)
	if len(messages) != 1 || len(cards) != 1 || len(mails) != 1 {
		w.Fatalf("there are %d messages, %d cards and %d mails", len(messages), len(cards), len(mails))
	}
	var encoded bytes.Buffer
	if _, err := io.WriteString(quotedprintable.NewWriter(&encoded), mails[0].HTML); err != nil || encoded.Len() > 102_000 {
		w.Errorf("Gmail would clip a mail of %d bytes (%v)", encoded.Len(), err)
	}
	return map[string]string{"Slack": messages[0].Shown(), "Teams": cards[0].Text, "mail": strings.TrimSpace(mails[0].Text)}
}

func TestAllIsWellIsOneLineInEachService(t *testing.T) {
	s := startServices(t)
	sinksim.Run(t, s.sink(""), &s.clock, func(w *sinksim.World) {
		sleepUntil(1, 8)
		for name, text := range s.shown(w) {
			if want := "✅ All is well in cluster prod: 0 runs succeeded " + firstNight; strings.TrimSpace(text) != want {
				w.Errorf("%s shows %q", name, text)
			}
		}
	})
}

func TestTenThousandSeriesFitOneMessageAndHideNoOtherNamespace(t *testing.T) {
	s := startServices(t)
	sinksim.Run(t, s.sink(""), &s.clock, func(w *sinksim.World) {
		for i := range 9_999 {
			subject := fmt.Sprintf("%s/%s-%04d", strings.Repeat("n", 63), strings.Repeat("j", 58), i)
			e := sinksim.FailsWith(subject, "<!channel> <b>"+strings.Repeat("é", 100), 1)
			e.Data.Runbook = "https://wiki.example.com/" + strings.Repeat("r", 400)
			w.Tell(e)
			switch i % 4 {
			case 0:
				w.Tell(sinksim.About(subject, event.JobSucceeded))
			case 1:
				w.Tell(sinksim.About(subject, event.JobOverdue))
			}
		}
		sleepUntil(1, 2)
		w.Tell(sinksim.About("shop/last", event.JobStuck))
		sleepUntil(1, 8)
		for name, text := range s.shown(w) {
			for _, want := range []string{"2500 runs succeeded, 9999 failed", "Still in trouble (7500)", "Failed and recovered (2500)", "Slow or missed (2500)", "shop/last: stuck", " more"} {
				if !strings.Contains(text, want) {
					w.Errorf("%s lacks %q: %.3000s", name, want, text)
				}
			}
		}
		if !strings.Contains(s.slack.Messages()[0].Shown(), "https://jobs.example.com/series/shop/last") {
			w.Error("a line has no link to its series")
		}
	})
}

func TestInSlackEachTeamsGoesToItsChannelAndJoinsNoDigest(t *testing.T) {
	s := startServices(t)
	s.slack.AddChannel("#data", true)
	sink := s.sink(`teams: [{namespaces: [data], channel: "#data", mention: [S0123ABCD], events: [job.failed]}]`)
	sinksim.Run(t, sink, &s.clock, func(w *sinksim.World) {
		s.slack.Refuse(func(slackapi.Message) *slackapi.Refusal { return &slackapi.Refusal{Code: "service_unavailable"} })
		for i := range 20 {
			if w.Tell(sinksim.About(fmt.Sprint("data/job-", i), event.JobFailed)); i == 9 {
				sleepUntil(1, 8)
			}
		}
		s.slack.Refuse(nil)
		w.Settle()
		reports := map[string]string{}
		for _, m := range s.slack.Messages() {
			if title, _, _ := strings.Cut(m.Shown(), "\n"); strings.Contains(title, "cluster prod (") {
				reports[m.Channel] += title + fmt.Sprint(m.Pings())
			}
		}
		if reports["#data"] != "📋 Report for cluster prod (data)[]" || !strings.HasPrefix(reports[slackapi.Channel], "✅ All is well in cluster prod (namespaces without a team)") {
			w.Errorf("the reports are %q", reports)
		}
	})
}
