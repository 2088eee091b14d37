package slack

import (
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/testkit"
)

func TestTextIsEscapedAndThenCut(t *testing.T) {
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
		{"\x1b[1;31mred\x1b[0m \x1b]0;title\a\xff\u202e\x00", 99, "red \uFFFD"},
	} {
		if got := cut(escape(c.text), c.limit); got != c.want {
			t.Errorf("%q within %d is %q, want %q", c.text, c.limit, got, c.want)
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

		`{token: hidden, channel: a, afterFailures: 2}`:                                          `unknown key "afterFailures"`,
		`{token: hidden, channel: a, repeatAfter: 2h}`:                                           `unknown key "repeatAfter"`,
		`{token: hidden, channel: a, teams: [{channel: b}]}`:                                     "each entry needs namespaces",
		`{token: hidden, channel: a, teams: [{namespaces: a}]}`:                                  "has no channel",
		`{token: hidden, channel: a, teams: [{namespaces: a, channel: "a b"}]}`:                  "write a name such as",
		`{token: hidden, channel: a, teams: [{namespaces: a, allowChannels: "["}]}`:              "malformed pattern",
		`{token: hidden, channel: a, teams: [{namespaces: a, allowMentions: "@here"}]}`:          "a user's or group's ID",
		`{token: hidden, channel: a, teams: [{namespaces: a, mention: "@here"}]}`:                "a user's or group's ID",
		`{token: hidden, channel: a, teams: [{namespaces: a, afterFailures: 0}]}`:                "must be 1 or more",
		`{token: hidden, channel: a, teams: [{namespaces: a, events: job.faild}]}`:               `did you mean "job.failed"`,
		`{webhookURL: "https://a/hidden", teams: [{namespaces: a, channel: b}]}`:                 "use token",
		`{token: hidden, channel: a, template: "{{.Job.Name"}`:                                   "unclosed action",
		`{token: hidden, channel: a, template: "{{.Job.Title}}"}`:                                "can't evaluate field Title",
		`{token: hidden, channel: a, links: [{url: "https://a"}]}`:                               "needs a text",
		`{token: hidden, channel: a, links: [{text: A, url: "a/{{.Name}}"}]}`:                    "is no HTTP address",
		`{token: hidden, channel: a, links: [{text: A, url: "https://a/{{.Label}}"}]}`:           "can't evaluate field Label",
		`{token: hidden, channel: a, links: [{text: A, url: "https://a/{{.Name | urlquery}}"}]}`: "escaped already",
	})
}
