package slack

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

const maxMentions = 10

type team struct {
	Namespaces    config.Patterns `yaml:"namespaces,flow"`
	Channel       string          `yaml:"channel,omitempty"`
	AllowChannels config.Patterns `yaml:"allowChannels,omitempty,flow"`
	AllowMentions []string        `yaml:"allowMentions,omitempty,flow"`
	Mention       []string        `yaml:"mention,omitempty,flow"`
	AfterFailures *int            `yaml:"afterFailures,omitempty"`
	Events        []event.Type    `yaml:"events,omitempty,flow"`
}

var (
	channelID   = regexp.MustCompile(`^[CG][A-Z0-9]{2,20}$`)
	channelName = regexp.MustCompile(`^#[\pL\pN_.-]+$`) // a bound on its length here would take megabytes
	mentionID   = regexp.MustCompile(`^[UWS][A-Z0-9]{2,20}$`)
	// Slack takes a user's ID for a channel too, which only the operator may ask for.
	anyID = regexp.MustCompile(`^[A-Z][A-Z0-9*?]+$`)
)

// normalizeChannel gives a channel, or a pattern for some, one spelling: an ID as it is, and a name in lower case after a "#".
func normalizeChannel(channel string) string {
	if channel == "" || channel == "*" || anyID.MatchString(channel) {
		return channel
	}
	return "#" + strings.ToLower(strings.TrimPrefix(channel, "#"))
}

const maxChannelName = 80

func isChannel(channel string) bool {
	return channelID.MatchString(channel) || channelName.MatchString(channel) && utf8.RuneCountInString(channel) <= len("#")+maxChannelName
}

func (t *team) check(block *config.Block, isBot bool) {
	problem := t.problemIn(block)
	t.Channel = normalizeChannel(t.Channel)
	switch {
	case len(t.Namespaces) == 0:
		block.Errorf("teams", `each entry needs namespaces; ["*"] covers all`)
	case !isBot && (t.Channel != "" || len(t.AllowChannels) > 0):
		problem("names a channel, and an incoming webhook always posts to its own; use token")
	case t.Channel != "" && !isChannel(t.Channel):
		problem(`has the channel %q; write a name such as "#data", or an ID such as C0123ABCD`, t.Channel)
	case t.Channel == "" && t.AfterFailures == nil && len(t.AllowChannels)+len(t.AllowMentions)+len(t.Mention)+len(t.Events) == 0:
		problem(`has no channel, nor any other setting; a name needs quotes, as in "#data"`)
	}
	for i, pattern := range t.AllowChannels {
		t.AllowChannels[i] = normalizeChannel(pattern)
	}
	for _, pattern := range slices.Concat(t.Namespaces, t.AllowChannels) {
		if _, err := path.Match(pattern, ""); err != nil {
			problem(`has the malformed pattern %q`, pattern)
		}
	}
	for _, id := range t.AllowMentions {
		if id != "*" && !mentionID.MatchString(id) {
			problem(`allows the mention %q; write a user's or group's ID, such as U0123ABCD or S0123ABCD, or "*"`, id)
		}
	}
}

// checkAlerting is for what the team is told, and who is mentioned.
func (t *team) checkAlerting(block *config.Block) {
	problem := t.problemIn(block)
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

func (t *team) problemIn(block *config.Block) func(format string, args ...any) {
	return func(format string, args ...any) {
		block.Errorf("teams", "the entry for %v %s", t.Namespaces, fmt.Sprintf(format, args...))
	}
}

// recipients are the channel and the people that an event is for.
type recipients struct {
	channel  string   // empty for an incoming webhook
	mentions []string // as Slack spells them
	warnings []string // on annotations that were not honoured
}

// teamOf returns the first entry that covers the event's namespace.
func (s *sink) teamOf(e *event.Event) (t team, found bool) {
	namespace := e.Data.Namespace()
	i := slices.IndexFunc(s.teams, func(t team) bool { return namespace != "" && t.Namespaces.Match(namespace) })
	if i < 0 {
		return t, false
	}
	return s.teams[i], true
}

// recipientsOf honours a Job's annotations only within its namespace's entry.
func (s *sink) recipientsOf(envelope extension.Envelope) recipients {
	t, found := s.teamOf(&envelope.Event)
	if !found {
		return recipients{channel: s.channel}
	}
	namespace := envelope.Event.Data.Namespace()
	a := recipients{channel: cmp.Or(t.Channel, s.channel)}
	if envelope.Alert.Action.Raises() {
		for _, id := range t.Mention {
			a.mentions = union(a.mentions, mention(id))
		}
	}
	requested := normalizeChannel(strings.TrimSpace(envelope.Hints.SlackChannel))
	if requested != "" && requested != a.channel {
		if isChannel(requested) && t.AllowChannels.Match(requested) {
			a.channel = requested
		} else {
			a.warnings = append(a.warnings, "jobherald/slack-channel names a channel that is not allowed for "+namespace+".")
		}
	}
	refused := false
	for id := range strings.FieldsFuncSeq(envelope.Hints.SlackMention, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !mentionID.MatchString(id) || !slices.Contains(t.AllowMentions, id) && !slices.Contains(t.AllowMentions, "*") {
			refused = true
		} else if len(a.mentions) < maxMentions {
			a.mentions = union(a.mentions, mention(id))
		}
	}
	if refused {
		a.warnings = append(a.warnings, "jobherald/slack-mention has a value that is not an ID allowed for "+namespace+".")
	}
	return a
}

// isConfigured reports whether the settings spell out the channel.
func (s *sink) isConfigured(channel string) bool {
	return channel == s.channel || slices.ContainsFunc(s.teams, func(t team) bool { return t.Channel == channel })
}

func mention(id string) string {
	if id[0] == 'S' {
		return "<!subteam^" + id + ">"
	}
	return "<@" + id + ">"
}

func union(list []string, more ...string) []string {
	for _, text := range more {
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}
