package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// maxLines is for each section. A sink shows as many of them as its service takes.
	maxLines = 50
	// maxWords bounds a name or a cause within a line, in characters.
	maxWords = 60
)

// sections leaves out those that have nothing to say.
func (p period) sections(zone *time.Location) (sections []alert.Section) {
	states := event.States()
	slices.SortFunc(p.statuses, func(a, b event.Status) int {
		return cmp.Or(slices.Index(states, a.State)-slices.Index(states, b.State), a.Since.Compare(b.Since), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	var troubled, recovered, ended, late, silenced []alert.Line
	hasAlert := map[string]bool{}
	for i := range p.statuses {
		switch s := &p.statuses[i]; {
		case s.Alert == nil:
			continue
		case s.Alert.Silenced != nil:
			silenced = append(silenced, p.troubleLine(s, ", "+silencedBy(*s.Alert.Silenced, zone)))
		case s.Alert.Acknowledged != nil:
			troubled = append(troubled, p.troubleLine(s, ", acknowledged by "+message.Line(s.Alert.Acknowledged.By, maxWords)))
		default:
			troubled = append(troubled, p.troubleLine(s, ""))
		}
		hasAlert[p.statuses[i].String()] = true
	}
	for _, name := range slices.Sorted(maps.Keys(p.tallies)) {
		key, t := event.ParseSeriesKey(name), p.tallies[name]
		switch {
		case t.Was == "" || hasAlert[name]:
		case t.HasRecovered:
			recovered = append(recovered, lineAbout(key, t.trouble()))
		default:
			ended = append(ended, lineAbout(key, t.trouble()))
		}
		if text := t.lateness(); text != "" {
			late = append(late, lineAbout(key, text))
		}
	}
	add := func(heading string, lines []alert.Line) {
		if len(lines) > 0 {
			sections = append(sections, alert.Section{Heading: heading, Total: len(lines), Lines: firstByTurns(lines)})
		}
	}
	add("❌ Still in trouble", troubled)
	add("✅ Failed and recovered", recovered)
	add("⏹️ Ended without a success", ended)
	add("⏰ Slow or missed", late)
	add("🔕 Silenced", append(silenced, p.idleSilences(zone)...))
	return sections
}

func lineAbout(key event.SeriesKey, text string) alert.Line {
	return alert.Line{Series: key, Text: key.Namespace + "/" + key.Name + ": " + text}
}

func (p period) troubleLine(s *event.Status, remark string) alert.Line {
	line := lineAbout(s.SeriesKey, fmt.Sprint(s.State, " for ", duration.HumanDuration(max(p.to.Sub(s.Since), 0)), inBrackets(s.Trouble.Data.ShortCause()), remark))
	line.Runbook = s.Trouble.Data.Runbook
	return line
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + message.Line(text, maxWords) + ")"
}

func silencedBy(mark event.Mark, zone *time.Location) string {
	return "silenced by " + message.Line(mark.By, maxWords) + " until " + mark.Until.In(zone).Format("2 Jan 2006 15:04")
}

func (t Tally) trouble() string {
	if t.Failures > 0 {
		return plural.Of(t.Failures, "failed run") + inBrackets(t.Cause)
	}
	return "was " + string(t.Was) + inBrackets(t.Cause)
}

func (t Tally) lateness() string {
	var clauses []string
	if t.Slow > 0 {
		clauses = append(clauses, plural.Of(t.Slow, "slow run"))
	}
	switch { // one event stands for the runs that are missed in a row, so their number is not known
	case t.Missed == 1:
		clauses = append(clauses, "missed a run")
	case t.Missed > 1:
		clauses = append(clauses, fmt.Sprintf("missed a run %d times", t.Missed))
	}
	return strings.Join(clauses, ", ")
}

// idleSilences has a line for each silence that would hide the next trouble of series that have none now.
// It leaves out the config's windows, which nobody can have forgotten to end.
func (p period) idleSilences(zone *time.Location) (lines []alert.Line) {
	var counts []int
	placeOf := map[string]int{}
	for i := range p.statuses {
		s := &p.statuses[i]
		for _, silence := range s.Silences {
			if s.Alert != nil || silence.By == event.ByConfig {
				continue
			}
			id, text := cmp.Or(silence.ID, s.String()), silencedBy(silence.Mark, zone)
			place, isListed := placeOf[id]
			if !isListed {
				placeOf[id], lines, counts = len(lines), append(lines, lineAbout(s.SeriesKey, text)), append(counts, 1)
				continue
			}
			counts[place]++
			lines[place] = alert.Line{Text: fmt.Sprintf("%d series of %s: %s", counts[place], message.Line(silence.Target, maxWords), text)}
		}
	}
	return lines
}

// firstByTurns takes a line from each namespace in turn, so that one with many cannot hide another's trouble.
func firstByTurns(lines []alert.Line) (first []alert.Line) {
	var turns [][]alert.Line
	taken := map[string]int{}
	for _, line := range lines {
		turn := taken[line.Series.Namespace]
		taken[line.Series.Namespace]++
		if turn == len(turns) {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], line)
	}
	for _, turn := range turns {
		first = append(first, turn[:min(len(turn), maxLines-len(first))]...)
	}
	return first
}
