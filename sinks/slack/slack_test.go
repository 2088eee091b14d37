package slack_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/sinktest"
	"github.com/jobherald/jobherald/sinks/slack"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// mode is one of the two ways to post: its secret, and its settings with that secret in a file.
type mode func(s *slackapi.Server, file string) (secret, settings string)

func asBot(s *slackapi.Server, file string) (string, string) {
	return s.Token, fmt.Sprintf("{tokenFile: %q, channel: %q, apiURL: %q, timeout: 3s}", file, slackapi.Channel, s.APIURL)
}

func byWebhook(s *slackapi.Server, file string) (string, string) {
	return s.WebhookURL, fmt.Sprintf("{webhookURLFile: %q, timeout: 3s}", file)
}

var modes = map[string]mode{"bot": asBot, "webhook": byWebhook}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func newTarget(t *testing.T, m mode) (*slackapi.Server, sinktest.Target) {
	t.Helper()
	s, file := slackapi.Start(), filepath.Join(t.TempDir(), "secret")
	t.Cleanup(func() {
		s.Close()
		if len(s.Invalid()) > 0 {
			t.Errorf("messages broke Slack's rules: %q", s.Invalid())
		}
	})
	secret, settings := m(s, file)
	write(t, file, secret)
	refuse := func(fault func(slackapi.Message) *slackapi.Refusal) func() {
		s.Refuse(fault)
		return func() { s.Refuse(nil) }
	}
	unavailable := &slackapi.Refusal{Code: "service_unavailable", WebhookStatus: http.StatusInternalServerError}
	return s, sinktest.Target{
		Kind: slack.Kind(), Settings: settings, Secrets: []string{secret[len(secret)-20:]},
		Received: func() (texts []string) {
			for _, m := range s.Messages() {
				texts = append(texts, m.Text)
			}
			return texts
		},
		Outage: func() func() { return refuse(func(slackapi.Message) *slackapi.Refusal { return unavailable }) },
		Hang: func() func() {
			over := make(chan struct{})
			end := refuse(func(slackapi.Message) *slackapi.Refusal { <-over; return unavailable })
			return func() { end(); close(over) }
		},
		WrongCredential: func() func() { write(t, file, secret+"x"); return func() { write(t, file, secret) } },
		Refuse: func() func() {
			return refuse(func(m slackapi.Message) *slackapi.Refusal {
				if strings.Contains(m.Text, sinktest.RefusedJob) {
					return &slackapi.Refusal{Code: "invalid_blocks", WebhookStatus: http.StatusBadRequest}
				}
				return nil
			})
		},
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, m := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sinktest.Run(t, func(t *testing.T) sinktest.Target {
				t.Helper()
				_, target := newTarget(t, m)
				return target
			})
		})
	}
}

// sendOnce makes one attempt with a new sink.
func sendOnce(t *testing.T, settings string, data event.Data) *sinks.Error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	write(t, path, "sinks: [{name: it, slack: "+settings+"}]")
	_, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{slack.Kind()}})
	if err != nil {
		t.Fatal(err)
	}
	defer dispatcher.Close()
	failures, err := dispatcher.Probe(t.Context(), event.New("id", event.JobFailed, time.Now(), data))
	if err != nil {
		t.Fatal(err)
	}
	return failures["it"]
}

func TestTextOfAnySizeFitsSlacksLimits(t *testing.T) {
	t.Parallel()
	for name, m := range modes {
		for _, unit := range []string{"<", "💥", "a"} {
			s, target := newTarget(t, m)
			long := strings.Repeat(unit, 5000)
			job := &event.Job{Namespace: long, Name: long, Owner: &event.Owner{Kind: long, Name: long}}
			failure := sendOnce(t, target.Settings, event.Data{Summary: long, Reason: long, Message: "m" + long, Job: job})
			if failure != nil || len(s.Messages()) != 1 {
				t.Errorf("%s, with %q: %v", name, unit, failure)
			}
		}
	}
}

func TestSlacksErrorsAreClassified(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mode    mode
		refusal slackapi.Refusal
		want    sinks.Class
	}{
		{asBot, slackapi.Refusal{Code: "ratelimited", APIStatus: 429, RetryAfter: 7}, sinks.TryLater},
		{asBot, slackapi.Refusal{Code: "rate_limited", RetryAfter: 3}, sinks.TryLater},
		{asBot, slackapi.Refusal{Code: "fatal_error"}, sinks.TryLater},
		{asBot, slackapi.Refusal{Code: "internal_error", APIStatus: 503}, sinks.TryLater},
		{asBot, slackapi.Refusal{Code: "not_in_channel"}, sinks.FixSetup},
		{asBot, slackapi.Refusal{Code: "missing_scope"}, sinks.FixSetup},
		{asBot, slackapi.Refusal{Code: "a_code_from_the_future"}, sinks.FixSetup},
		{asBot, slackapi.Refusal{Code: "msg_blocks_too_long"}, sinks.Rejected},
		{byWebhook, slackapi.Refusal{Code: "rate_limited", WebhookStatus: 429, RetryAfter: 7}, sinks.TryLater},
		{byWebhook, slackapi.Refusal{Code: "rollup_error", WebhookStatus: 500}, sinks.TryLater},
		{byWebhook, slackapi.Refusal{Code: "action_prohibited", WebhookStatus: 403}, sinks.FixSetup},
		{byWebhook, slackapi.Refusal{Code: "channel_is_archived", WebhookStatus: 410}, sinks.FixSetup},
		{byWebhook, slackapi.Refusal{Code: "invalid_payload", WebhookStatus: 400}, sinks.Rejected},
	} {
		s, target := newTarget(t, c.mode)
		s.Refuse(func(slackapi.Message) *slackapi.Refusal { return &c.refusal })
		got := sendOnce(t, target.Settings, event.Data{Summary: "a"})
		if got == nil || got.Class != c.want || got.RetryAfter != time.Duration(c.refusal.RetryAfter)*time.Second ||
			c.refusal.APIStatus == 0 && !strings.Contains(got.Error(), c.refusal.Code) {
			t.Errorf("%+v gave %#v, want %s", c.refusal, got, c.want)
		}
	}
}

func TestAnAnswerThatConfirmsNothingIsNoSuccess(t *testing.T) {
	t.Parallel()
	for _, body := range []string{`{}`, `{"ok":false}`, `<html>Please sign in</html>`, ``} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		if got := sendOnce(t, fmt.Sprintf("{token: t, channel: c, apiURL: %q}", server.URL), event.Data{Summary: "a"}); got == nil || got.Class == sinks.Rejected {
			t.Errorf("the answer %q gave %v, want a retry", body, got)
		}
		server.Close()
	}
}
