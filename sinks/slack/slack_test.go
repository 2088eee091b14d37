package slack

import (
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/testkit"
)

// What goes over the wire is tested in test/slack, beside the stand-in for Slack.

func TestEscapeWithin(t *testing.T) {
	for _, c := range []struct {
		text  string
		limit int
		want  string
	}{
		{"<!channel> & co", 99, "&lt;!channel&gt; &amp; co"},
		{"abcde", 5, "abcde"},
		{"abcdef", 5, "abcd…"},
		{"ab&cd", 6, "ab…"},
		{"💥💥💥", 5, "💥💥…"},
	} {
		if got := escapeWithin(c.text, c.limit); got != c.want {
			t.Errorf("escapeWithin(%q, %d) = %q, want %q", c.text, c.limit, got, c.want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	testkit.WantRefused(t, Kind(), map[string]string{
		`{}`:              "set token with channel, or webhookURL",
		`{token: hidden}`: "slack.channel: is missing",
		`{token: hidden, webhookURL: "https://a/hidden"}`: "token is set too",
		`{webhookURL: "https://a/hidden", channel: a}`:    "always posts to its own channel",
		`{token: "https://a/hidden", channel: a}`:         "goes under webhookURL",
		`{token: hidden, channel: a, apiURL: slack.com}`:  "is no HTTP address",
		"\n    token: hidden\n    channel: #alerts":       `"#" starts a comment`,
	})
}
