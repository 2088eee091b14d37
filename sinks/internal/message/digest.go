package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// Digest names many messages in one, for a storm.
type Digest struct {
	// Title is a line such as "❌ 7 Jobs failed in cluster prod".
	Title string
	// IsReport means that each entry is a line of its own, and that Summary goes below the title. Without one, the title is all there is.
	IsReport bool
	Summary  string
	Groups   []Group
	// Links leads to the overview of the page, if there is one.
	Links []Link
}

// Group is the messages of a digest that have the same heading and cause.
type Group struct {
	// Heading is a line such as "❌ Job failed: OOMKilled, exit code 137 (5)".
	Heading string
	// Hint is empty unless they all have the same.
	Hint    string
	Entries []Entry
}

// Entry stands for one message.
type Entry struct {
	Name  string
	Links []Link
}

// NewDigest names every one of messages, of which there is at least one. The largest groups come first.
func NewDigest(messages []Message) Digest {
	var groups []Group
	position := map[string]int{}
	for i := range messages {
		m := &messages[i]
		heading := m.groupHeading()
		if _, found := position[heading]; !found {
			position[heading], groups = len(groups), append(groups, Group{Heading: heading, Hint: m.Hint})
		}
		group := &groups[position[heading]]
		if group.Hint != m.Hint {
			group.Hint = ""
		}
		group.Entries = append(group.Entries, Entry{m.digestName(), m.Links})
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(len(b.Entries), len(a.Entries)) })
	for i := range groups {
		group := &groups[i]
		group.Heading += fmt.Sprintf(" (%d)", len(group.Entries))
		group.Hint = clip.Characters.Head(group.Hint, maxFact)
		slices.SortFunc(group.Entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	}
	return Digest{Title: digestTitle(messages), Groups: groups, Links: linksIfSet(messages[0].overview)}
}

func (m *Message) groupHeading() string {
	heading := strings.TrimSpace(m.Icon + " " + m.Heading)
	if m.Cause != "" && m.Event.Data.Severity != event.SeverityInfo {
		heading += ": " + m.Cause
	}
	if m.isReminder() {
		heading += ", still open"
	}
	return heading
}

func (m *Message) isReminder() bool { return m.Alert.Action == alert.Remind }

func (m *Message) digestName() string {
	if flapping := m.Alert.Flapping; flapping != nil {
		return fmt.Sprintf("%s (%d of %d runs failed)", m.Subject, flapping.Failures, flapping.Runs)
	}
	if ack := m.Alert.Acknowledged; m.Alert.Action == alert.Acknowledge && ack != nil {
		return m.Subject + " (by " + Line(ack.By, maxFact) + ")"
	}
	if m.Alert.Found && m.Series != "" { // its run is long over, and `jobherald alert` goes by the series
		return m.Namespace + "/" + m.Series + m.Streak()
	}
	return m.Subject + m.Streak()
}

func digestTitle(messages []Message) string {
	first, reminders, isUniform := &messages[0], 0, true
	for i := range messages {
		if messages[i].isReminder() {
			reminders++
		}
		isUniform = isUniform && messages[i].Heading == first.Heading
	}
	noun, verb, _ := strings.Cut(first.Heading, " ")
	what := fmt.Sprintf("%s %d %ss %s", first.Icon, len(messages), noun, verb)
	switch areFound := !slices.ContainsFunc(messages, func(m Message) bool { return !m.Alert.Found }); {
	case areFound && len(messages) == 1:
		what = "🔔 1 alert was already open"
	case areFound:
		what = fmt.Sprintf("🔔 %d alerts were already open", len(messages))
	case reminders == len(messages):
		what = fmt.Sprintf("🔔 %d still open", len(messages))
	case len(messages) == 1:
		what = first.Icon + " 1 " + first.Heading
	case reminders > 0 || !isUniform:
		what = fmt.Sprintf("🔔 %d events", len(messages))
	}
	return what + " in cluster " + first.Cluster
}
