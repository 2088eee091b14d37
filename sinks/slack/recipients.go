package slack

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// recipients are the channel and the people that an event is for.
type recipients struct {
	channel  string   // empty for an incoming webhook
	mentions []string // as Slack spells them
	warnings []string // on annotations that were not honoured
	honours  []string // the annotations that were
}

// recipientsOf honours a Job's annotations only within its namespace's entry.
func (s *sink) recipientsOf(envelope extension.Envelope) recipients {
	t, found := s.teams.Of(&envelope)
	if !found {
		return recipients{channel: s.channel}
	}
	namespace := envelope.Event.Data.Namespace()
	to := recipients{channel: cmp.Or(t.Channel, s.channel)}
	if envelope.Alert.Action.Raises() {
		for _, id := range t.Mention {
			to.mentions = union(to.mentions, mention(id))
		}
	}
	requested := normalizeChannel(strings.TrimSpace(envelope.Hints.SlackChannel))
	switch {
	case requested == "":
	case requested == to.channel, isChannel(requested) && t.AllowChannels.Match(requested):
		to.channel, to.honours = requested, append(to.honours, event.AnnotationSlackChannel)
	default:
		to.warnings = append(to.warnings, event.AnnotationSlackChannel+" names a channel that is not allowed for "+namespace+".")
	}
	refused := false
	for id := range strings.FieldsFuncSeq(envelope.Hints.SlackMention, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !t.allowsMention(id) {
			refused = true
		} else if len(to.mentions) < maxMentions {
			to.mentions = union(to.mentions, mention(id))
		}
	}
	if refused {
		to.warnings = append(to.warnings, event.AnnotationSlackMention+" has a value that is not an ID allowed for "+namespace+".")
	} else if envelope.Hints.SlackMention != "" {
		to.honours = append(to.honours, event.AnnotationSlackMention)
	}
	return to
}

func (t *team) allowsMention(id string) bool {
	isListed := slices.Contains(t.AllowMentions, id) || slices.Contains(t.AllowMentions, "*")
	return isListed && mentionID.MatchString(id)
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
