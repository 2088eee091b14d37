package web

import (
	"fmt"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// tone is a class in the styles. In a strip or a plot it also chooses the shape.
type tone string

const (
	green  tone = "green"
	red    tone = "red"
	orange tone = "orange"
	yellow tone = "yellow"
	purple tone = "purple"
	blue   tone = "blue"
	grey   tone = "grey"
)

// look tells a state in three ways, so that none of them is needed.
type look struct {
	Label string
	Tone  tone
	// Icon is the ID of a symbol in parts.html.
	Icon string
}

func (l look) saying(label string) look { return look{label, l.Tone, l.Icon} }

var (
	lookSucceeded = look{"Succeeded", green, "i-ok"}
	lookFailed    = look{"Failed", red, "i-failed"}
	lookLost      = look{"Lost", red, "i-unknown"}
	lookStuck     = look{"Stuck", orange, "i-warning"}
	lookRunning   = look{"Running", blue, "i-running"}
	lookSuspended = look{"Suspended", grey, "i-paused"}
	lookAborted   = look{"Aborted", grey, "i-gone"}
	lookUnknown   = look{"Unknown", grey, "i-unknown"}
)

var stateLooks = map[store.State]look{
	store.StateFailing:   lookFailed.saying("Failing"),
	store.StateStuck:     lookStuck,
	store.StateStale:     {"Stale", yellow, "i-stale"},
	store.StateMissed:    {"Missed", yellow, "i-missed"},
	store.StateFlapping:  {"Flapping", purple, "i-flapping"},
	store.StateRunning:   lookRunning,
	store.StateSuspended: lookSuspended,
	store.StateOK:        lookSucceeded.saying("OK"),
	store.StateUnknown:   lookUnknown,
	store.StateDeleted:   lookAborted.saying("Deleted"),
}

// runLooks has all that lookOfRun returns, in the order of a tally.
var runLooks = []look{lookSucceeded, lookFailed, lookLost, lookAborted, lookStuck, lookRunning}

func lookOfRun(outcome event.Outcome, isStuck bool) look {
	switch {
	case outcome == event.OutcomeSucceeded:
		return lookSucceeded
	case outcome == event.OutcomeFailed:
		return lookFailed
	case outcome == event.OutcomeAborted:
		return lookAborted
	case outcome != event.OutcomeUnfinished:
		return lookLost
	case isStuck:
		return lookStuck
	}
	return lookRunning
}

func lookOfMark(run store.RunMark) look { return lookOfRun(run.Outcome, run.IsStuck) }

var eventLooks = map[event.Type]look{
	event.JobStarted:   lookRunning.saying("Started"),
	event.JobSuspended: lookSuspended,
	event.JobResumed:   lookRunning.saying("Resumed"),
	event.JobSucceeded: lookSucceeded,
	event.JobFailed:    lookFailed,
	event.JobAborted:   lookAborted,
	event.JobLost:      lookLost,
	event.JobDeleted:   lookAborted.saying("Deleted"),
	event.JobProgress:  {"Progress", blue, "i-dot"},
	event.JobRetrying:  {"Retrying", yellow, "i-flapping"},
	event.JobStuck:     lookStuck,
	event.JobUnstuck:   lookRunning.saying("Moving again"),
	event.JobOverdue:   {"Overdue", yellow, "i-clock"},
}

// lookOfEvent also serves a type that a later release has written to a shared database.
func lookOfEvent(eventType event.Type) look {
	known, isKnown := eventLooks[eventType]
	if !isKnown {
		return look{message.Line(eventType.Short(), maxName), grey, "i-dot"}
	}
	return known
}

var deliveryLooks = map[extension.RecordState]look{
	extension.Delivered: lookSucceeded.saying("Delivered"),
	extension.Pending:   {"Not yet", yellow, "i-clock"},
	extension.HeldBack:  lookSuspended.saying("Held back"),
	extension.Dead:      lookFailed.saying("Dead letter"),
	extension.Dropped:   lookFailed.saying("Dropped"),
}

// tally is as in "38 succeeded, 2 failed".
func tally(runs []store.RunMark) string {
	counts := map[string]int{}
	for _, run := range runs {
		counts[lookOfMark(run).Label]++
	}
	return tallyOf(counts)
}

// tallyOf takes counts by label.
func tallyOf(counts map[string]int) string {
	var parts []string
	for _, l := range runLooks {
		if counts[l.Label] > 0 {
			parts = append(parts, number(counts[l.Label])+" "+strings.ToLower(l.Label))
		}
	}
	return strings.Join(parts, ", ")
}

// mark is a run in a strip or a plot.
type mark struct {
	Tone       tone
	URL, Title string
}

func (v *visit) markOf(run store.RunMark) mark {
	l := lookOfMark(run)
	title := fmt.Sprintf("%s, %s, %s", l.Label, v.minute(run.StartedAt).Text, length(v.soFar(run)))
	return mark{Tone: l.Tone, URL: v.runURL(run.UID), Title: title}
}

// soFar is how long a run took, or has taken until now.
func (c clock) soFar(run store.RunMark) time.Duration {
	if run.EndedAt.IsZero() {
		return max(c.now.Sub(run.StartedAt), 0)
	}
	return run.Duration()
}
