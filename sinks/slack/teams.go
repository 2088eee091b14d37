package slack

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

const maxMentions = 10

// team is one entry of "teams".
type team struct {
	Namespaces    config.Patterns `yaml:"namespaces,flow"`
	Channel       string          `yaml:"channel,omitempty"`
	AllowChannels config.Patterns `yaml:"allowChannels,omitempty,flow"`
	AllowMentions []string        `yaml:"allowMentions,omitempty,flow"`
	Mention       []string        `yaml:"mention,omitempty,flow"`
	AfterFailures *int            `yaml:"afterFailures,omitempty"`
	Events        []event.Type    `yaml:"events,omitempty,flow"`
}

func (t team) Covers() config.Patterns { return t.Namespaces }

var (
	channelID   = regexp.MustCompile(`^[CG][A-Z0-9]{2,20}$`)
	channelName = regexp.MustCompile(`^#[\pL\pN_.-]+$`) // a bound on its length here would take megabytes
	mentionID   = regexp.MustCompile(`^[UWS][A-Z0-9]{2,20}$`)
	// Slack takes a user's ID for a channel too, which only the operator may ask for.
	anyID = regexp.MustCompile(`^[A-Z][A-Z0-9*?]+$`)
)

// normalizeChannel gives a channel, or a pattern for some, one spelling: an ID as it is, and a name in lower case after a "#".
func normalizeChannel(channel string) string {
	isName := channel != "" && channel != "*" && !anyID.MatchString(channel)
	if !isName {
		return channel
	}
	return "#" + strings.ToLower(strings.TrimPrefix(channel, "#"))
}

const maxChannelName = 80

func isChannel(channel string) bool {
	isName := channelName.MatchString(channel) && utf8.RuneCountInString(channel) <= len("#")+maxChannelName
	return isName || channelID.MatchString(channel)
}

func (t *team) check(block *config.Block, isBot bool) {
	problem := extension.CheckTeam(block, t)
	t.Channel = normalizeChannel(t.Channel)
	namesChannel := t.Channel != "" || len(t.AllowChannels) > 0
	setsRule := t.AfterFailures != nil || len(t.AllowMentions)+len(t.Mention)+len(t.Events) > 0
	switch {
	case namesChannel && !isBot:
		problem("names a channel, and an incoming webhook always posts to its own; use token")
	case t.Channel != "" && !isChannel(t.Channel):
		problem(`has the channel %q; write a name such as "#data", or an ID such as C0123ABCD`, t.Channel)
	case !namesChannel && !setsRule:
		problem(`has no channel, nor any other setting; a name needs quotes, as in "#data"`)
	}
	for i, pattern := range t.AllowChannels {
		t.AllowChannels[i] = normalizeChannel(pattern)
	}
	if pattern := t.AllowChannels.Malformed(); pattern != "" {
		problem(`has the malformed pattern %q`, pattern)
	}
	for _, id := range t.AllowMentions {
		if id != "*" && !mentionID.MatchString(id) {
			problem(`allows the mention %q; write a user's or group's ID, such as U0123ABCD or S0123ABCD, or "*"`, id)
		}
	}
	t.checkAlerting(problem)
}

// checkAlerting is for what the team is told, and who is mentioned.
func (t *team) checkAlerting(problem func(format string, args ...any)) {
	if t.AfterFailures != nil && *t.AfterFailures < 1 {
		problem("has afterFailures %d; it must be 1 or more", *t.AfterFailures)
	}
	for i, given := range t.Events {
		var err error
		t.Events[i], err = config.ParseEventType(given)
		if err != nil {
			problem("has an %v", err)
		}
	}
	if len(t.Mention) > maxMentions {
		problem("mentions more than %d; make a user group of them", maxMentions)
	}
	for _, id := range t.Mention {
		if !mentionID.MatchString(id) {
			problem(`has the mention %q; write a user's or group's ID, such as U0123ABCD or S0123ABCD`, id)
		}
	}
}
