package message

import (
	"cmp"
	"strings"

	"github.com/jobherald/jobherald/watcher/event"
)

// IsAboutAlert reports whether the event tells of the alert itself, and not of a Job or CronJob. It may name neither.
func (m Message) IsAboutAlert() bool {
	t := m.Event.Type
	return t == event.AlertEnded || t == event.AlertAcknowledged || t == event.AlertStorm || t == event.AlertReport
}

var expired = wording{"💤", "expired"}

// endings has the words for each reason of alert.ended. None of them is a recovery.
var endings = map[string]wording{
	event.EndedResolved:         {"⏹️", "closed by hand"},
	event.EndedIgnored:          {"⏹️", "ended by jobherald/ignore"},
	event.EndedOutOfScope:       {"⏹️", "ended by a change of scope"},
	event.EndedSeriesChanged:    {"⏹️", "ended by a change of series"},
	event.EndedDeleted:          {"⏹️", "ended by a deletion"},
	event.EndedNamespaceDeleted: {"⏹️", "ended by the namespace's deletion"},
	event.EndedExpired:          expired,
	event.EndedEvicted:          {"💤", "dropped for lack of room"},
}

// alertHeading is heading for an event about the alert itself.
func alertHeading(e event.Event) (icon, text string) {
	switch e.Type {
	case event.AlertAcknowledged:
		return "👀", "Alert acknowledged"
	case event.AlertStorm:
		return "🌩️", "Alert storm"
	case event.AlertReport:
		return "📋", "Report"
	}
	words := cmp.Or(endings[e.Data.Reason], wording{"⏹️", "ended"})
	return words.icon, "Alert " + words.verb
}

// ackCommand is empty unless the message tells of trouble that nobody has acknowledged.
func (m Message) ackCommand() string {
	name := m.Namespace + "/" + m.Series
	if !m.Alert.Action.Raises() || m.Alert.Acknowledged != nil || m.Series == "" || strings.Contains(name, " ") || !shellWords.MatchString(name) {
		return ""
	}
	return "jobherald alert ack " + name
}

// AckAdvice is AckCommand as a line of text, or empty.
func (m Message) AckAdvice() string {
	if m.AckCommand == "" {
		return ""
	}
	return "To acknowledge: " + m.AckCommand
}
