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
	"github.com/jobherald/jobherald/sinks/internal/ability"
)

const maxMentions = 10

type team struct {
	Namespaces    config.Patterns `yaml:"namespaces,flow"`
	Channel       string          `yaml:"channel,omitempty"`
	AllowChannels config.Patterns `yaml:"allowChannels,omitempty,flow"`
	AllowMentions []string        `yaml:"allowMentions,omitempty,flow"`
}

var (
	channelID   = regexp.MustCompile(`^[CG][A-Z0-9]{2,20}$`)
	channelName = regexp.MustCompile(`^#[\pL\pN_.-]+$`) // a bound on its length here would take megabytes
	mentionID   = regexp.MustCompile(`^[UWS][A-Z0-9]{2,20}$`)
	// Slack takes a user's ID for a channel too, which only the operator may ask for.
	anyID = regexp.MustCompile(`^[A-Z][A-Z0-9*?]+$`)
)

// spelled gives a channel, or a pattern for some, one spelling: an ID as it is, and a name in lower case after a "#".
func spelled(channel string) string {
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
	problem := func(format string, args ...any) {
		block.Errorf("teams", "the entry for %v %s", t.Namespaces, fmt.Sprintf(format, args...))
	}
	t.Channel = spelled(t.Channel)
	switch {
	case len(t.Namespaces) == 0:
		block.Errorf("teams", `each entry needs namespaces; ["*"] covers all`)
	case !isBot && (t.Channel != "" || len(t.AllowChannels) > 0):
		problem("names a channel, and an incoming webhook always posts to its own; use token")
	case t.Channel != "" && !isChannel(t.Channel):
		problem(`has the channel %q; write a name such as "#data", or an ID such as C0123ABCD`, t.Channel)
	case t.Channel == "" && len(t.AllowChannels)+len(t.AllowMentions) == 0:
		problem(`has no channel, allowChannels or allowMentions; a name needs quotes, as in "#data"`)
	}
	for i, pattern := range t.AllowChannels {
		t.AllowChannels[i] = spelled(pattern)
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

// audience is who is told of an event.
type audience struct {
	channel  string   // empty for an incoming webhook
	mentions []string // as Slack spells them
	notes    []string // on annotations that were not honoured
}

// audienceOf honours a Job's annotations only within its namespace's entry.
func (s *sink) audienceOf(letter ability.Letter) audience {
	namespace := ability.Namespace(letter.Event.Data)
	i := slices.IndexFunc(s.teams, func(t team) bool { return namespace != "" && t.Namespaces.Match(namespace) })
	if i < 0 {
		return audience{channel: s.channel}
	}
	t := s.teams[i]
	a := audience{channel: cmp.Or(t.Channel, s.channel)}
	if wish := spelled(strings.TrimSpace(letter.Hints.SlackChannel)); wish != "" && wish != a.channel {
		if isChannel(wish) && t.AllowChannels.Match(wish) {
			a.channel = wish
		} else {
			a.notes = append(a.notes, "jobherald/slack-channel names a channel that is not allowed for "+namespace+".")
		}
	}
	refused := false
	for id := range strings.FieldsFuncSeq(letter.Hints.SlackMention, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !mentionID.MatchString(id) || !slices.Contains(t.AllowMentions, id) && !slices.Contains(t.AllowMentions, "*") {
			refused = true
		} else if len(a.mentions) < maxMentions {
			a.mentions = union(a.mentions, mention(id))
		}
	}
	if refused {
		a.notes = append(a.notes, "jobherald/slack-mention has a value that is not an ID allowed for "+namespace+".")
	}
	return a
}

// names reports whether the settings spell out the channel.
func (s *sink) names(channel string) bool {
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
