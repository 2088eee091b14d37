package slack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// With its header, mentions and notes, a digest fits in a message's plain text.
	maxDigestText   = 2900
	maxDigestGroups = 40
	maxDigestName   = 160
)

// group is the events of a digest that have the same type and cause.
type group struct {
	heading, hint string
	members       []int
}

func groupByCause(events []event.Event) (groups []*group) {
	byHeading := map[string]*group{}
	for i, e := range events {
		heading, hint := fmt.Sprintf("%s %s %s", looks[e.Type].icon, kindOf(e), looks[e.Type].verb), ""
		if cause := strings.TrimSpace(escape(causeOf(e.Data))); cause != "" && isTrouble(e.Type) {
			heading += ": " + cut(cause, maxField)
		}
		if e.Data.Cause != nil {
			hint = cut(strings.TrimSpace(escape(e.Data.Cause.Hint)), maxField)
		}
		g := byHeading[heading]
		if g == nil {
			g = &group{heading: heading, hint: hint}
			byHeading[heading], groups = g, append(groups, g)
		}
		if g.hint != hint { // it is no advice for all of them
			g.hint = ""
		}
		g.members = append(g.members, i)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(len(b.members), len(a.members)) })
	return groups
}

// renderDigest names as many of events as fit in one message, and returns their indexes.
func renderDigest(events []event.Event) (m message, named []int) {
	var sections []string
	room := maxDigestText
	for _, g := range groupByCause(events) {
		if g.hint != "" {
			g.hint = "\n💡 " + g.hint
		}
		room -= length(g.heading+g.hint) + len(" (999)\n\n")
		var names []string
		for _, i := range g.members {
			name := cut(escape(events[i].Subject), maxDigestName) + streak(events[i])
			if room -= length(name) + len(", "); room < 0 {
				break
			}
			names, named = append(names, name), append(named, i)
		}
		if slices.Sort(names); len(names) > 0 {
			sections = append(sections, fmt.Sprintf("%s (%d)\n%s%s", g.heading, len(names), strings.Join(names, ", "), g.hint))
		}
		if room < 0 || len(sections) == maxDigestGroups {
			break
		}
	}
	m.header(escape(digestTitle(events, named)))
	for _, section := range sections {
		m.section(section)
	}
	m.footer("jobherald · " + localTime(events[0].Time))
	m.text = m.plain
	return m, named
}

func digestTitle(events []event.Event, named []int) string {
	first := events[named[0]]
	what := fmt.Sprintf("%s %d %ss %s", looks[first.Type].icon, len(named), kindOf(first), looks[first.Type].verb)
	switch {
	case len(named) == 1:
		what = fmt.Sprintf("%s 1 %s %s", looks[first.Type].icon, kindOf(first), looks[first.Type].verb)
	case slices.ContainsFunc(named, func(i int) bool { return events[i].Type != first.Type }):
		what = fmt.Sprintf("🔔 %d events", len(named))
	}
	return what + " in cluster " + first.Data.Cluster
}
