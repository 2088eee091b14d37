package slack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/slack"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/slackapi"
)

// world is a simulated dispatcher that talks to the stand-in.
type world struct {
	*sinksim.World
	slack *slackapi.Server
}

// setup holds more keys for the sink's entry, and for its "slack" block.
type setup struct {
	entry, block string
	byWebhook    bool
}

func (s setup) sink(server *slackapi.Server) sinksim.Sink {
	login := server.Login()
	if s.byWebhook {
		login = fmt.Sprintf("webhookURL: %q", server.WebhookURL)
	}
	return sinksim.Sink{Kind: slack.Kind(), Block: login + ", " + s.block, Entry: s.entry}
}

func simulate(t *testing.T, s setup, scenario func(*world)) {
	t.Helper()
	server := slackapi.Start()
	defer server.Close()
	server.Config.SetKeepAlivesEnabled(false)
	var clock sinksim.Clock
	server.Now = clock.Now
	sinksim.Run(t, s.sink(server), &clock, func(w *sinksim.World) { scenario(&world{w, server}) })
	if len(server.Invalid()) > 0 || server.Limited() > 0 {
		t.Errorf("%d requests met a rate limit, and these broke Slack's rules: %.500q", server.Limited(), server.Invalid())
	}
}

func (w *world) reload(s setup) { w.Reconfigure(s.sink(w.slack)) }

// settle returns the messages once every event has been dealt with.
func (w *world) settle() []slackapi.Message {
	w.Helper()
	w.Settle()
	return w.slack.Messages()
}

// transcript has a word for each message: the last of its summary, after ">" for a reply, or ">!" for one
// that shows in the channel too. A channel other than the sink's goes in front, and an update after "=".
func (w *world) transcript() string {
	w.Helper()
	last := func(m slackapi.Message) string { return m.Text[strings.LastIndexByte(m.Text, ' ')+1:] }
	var words []string
	for _, m := range w.settle() {
		word := last(m)
		if m.Broadcast {
			word = "!" + word
		}
		if m.Thread != "" {
			word = ">" + word
		}
		if m.Update != nil {
			word += "=" + last(*m.Update)
		}
		if m.Channel != slackapi.Channel {
			word = m.Channel + ":" + word
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (w *world) want(transcript string) {
	w.Helper()
	if got := w.transcript(); got != transcript {
		w.Errorf("Slack has %q, want %q", got, transcript)
	}
}
