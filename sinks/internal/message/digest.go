package message

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// Digest names many messages in one, for a storm.
type Digest struct {
	// Title is a line such as "❌ 7 Jobs failed in cluster prod".
	Title  string
	Groups []Group
	// Links leads to the overview of the page, if there is one.
	Links []Link
	// Included holds the indexes of the messages that it names.
	Included []int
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

// NewDigest names as many of messages as fits allows, and at least one. The largest groups come first.
func NewDigest(messages []Message, fits func(Digest) bool) Digest {
	order := byGroupSize(messages)
	count := sort.Search(len(order), func(i int) bool { return !fits(digestOf(messages, order[:i+1])) })
	return digestOf(messages, order[:max(count, 1)])
}

// DigestOfAll names every one of messages, of which there is at least one.
func DigestOfAll(messages []Message) Digest { return digestOf(messages, byGroupSize(messages)) }

func (m Message) groupHeading() string {
	heading := strings.TrimSpace(m.Icon + " " + m.Heading)
	if m.Cause != "" && m.Event.Data.Severity != event.SeverityInfo {
		heading += ": " + m.Cause
	}
	if m.isReminder() {
		heading += ", still open"
	}
	return heading
}

func (m Message) isReminder() bool { return m.Alert.Action == alert.Remind }

func (m Message) digestName() string {
	if flapping := m.Alert.Flapping; flapping != nil {
		return fmt.Sprintf("%s (%d of %d runs failed)", m.Subject, flapping.Failures, flapping.Runs)
	}
	return m.Subject + m.Streak()
}

func byGroupSize(messages []Message) []int {
	var groups [][]int
	position := map[string]int{}
	for i, m := range messages {
		heading := m.groupHeading()
		if _, found := position[heading]; !found {
			position[heading], groups = len(groups), append(groups, nil)
		}
		groups[position[heading]] = append(groups[position[heading]], i)
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return cmp.Compare(len(b), len(a)) })
	return slices.Concat(groups...)
}

// digestOf takes the indexes with each group's together.
func digestOf(messages []Message, included []int) Digest {
	d := Digest{Title: digestTitle(messages, included), Links: linksIfSet(messages[included[0]].overview), Included: included}
	for _, i := range included {
		m := messages[i]
		if len(d.Groups) == 0 || d.Groups[len(d.Groups)-1].Heading != m.groupHeading() {
			d.Groups = append(d.Groups, Group{Heading: m.groupHeading(), Hint: m.Hint})
		}
		group := &d.Groups[len(d.Groups)-1]
		if group.Hint != m.Hint {
			group.Hint = ""
		}
		group.Entries = append(group.Entries, Entry{m.digestName(), m.Links})
	}
	for i := range d.Groups {
		group := &d.Groups[i]
		group.Heading += fmt.Sprintf(" (%d)", len(group.Entries))
		group.Hint = clip.Characters.Head(group.Hint, maxFact)
		slices.SortFunc(group.Entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	}
	return d
}

func digestTitle(messages []Message, included []int) string {
	first := messages[included[0]]
	noun, verb, _ := strings.Cut(first.Heading, " ")
	what := fmt.Sprintf("%s %d %ss %s", first.Icon, len(included), noun, verb)
	switch {
	case !slices.ContainsFunc(included, func(i int) bool { return !messages[i].isReminder() }):
		what = fmt.Sprintf("🔔 %d still open", len(included))
	case len(included) == 1:
		what = first.Icon + " 1 " + first.Heading
	case slices.ContainsFunc(included, func(i int) bool { return messages[i].Heading != first.Heading || messages[i].isReminder() }):
		what = fmt.Sprintf("🔔 %d events", len(included))
	}
	return what + " in cluster " + first.Cluster
}
