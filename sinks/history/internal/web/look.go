package web

import (
	"cmp"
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
	lookOverdue   = look{"Overdue", yellow, "i-clock"}
	lookRetrying  = look{"Retrying", yellow, "i-retrying"}
	lookRunning   = look{"Running", blue, "i-running"}
	lookSuspended = look{"Suspended", grey, "i-paused"}
	lookAborted   = look{"Aborted", grey, "i-gone"}
	lookUnknown   = look{"Unknown", grey, "i-unknown"}
)

var stateLooks = map[event.State]look{
	store.AnyTrouble:     {"All trouble", red, "i-bell"},
	event.StateFailing:   lookFailed.saying("Failing"),
	event.StateStuck:     lookStuck,
	event.StateStale:     {"Stale", yellow, "i-stale"},
	event.StateMissed:    {"Missed", yellow, "i-missed"},
	event.StateOverdue:   lookOverdue,
	event.StateFlapping:  {"Flapping", purple, "i-flapping"},
	event.StateSuspect:   {"Suspect", yellow, "i-suspect"},
	event.StateRetrying:  lookRetrying,
	event.StateQueued:    {"Queued", grey, "i-queued"},
	event.StateRunning:   lookRunning,
	event.StateSuspended: lookSuspended,
	event.StateOK:        lookSucceeded.saying("OK"),
	event.StateUnknown:   lookUnknown,
	event.StateDeleted:   lookAborted.saying("Deleted"),
}

func looksOf(series store.Series) (looks []look) {
	for _, state := range series.AllStates() {
		looks = append(looks, cmp.Or(stateLooks[state], lookUnknown))
	}
	return looks
}

// runLooks has all that lookOfMark returns, in the order of a tally.
var runLooks = []look{lookSucceeded, lookFailed, lookLost, lookAborted, lookUnknown, lookStuck, lookRunning}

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

func lookOfMark(run store.RunMark) look {
	if run.IsUnrecorded {
		return lookUnknown
	}
	return lookOfRun(run.Outcome, run.IsStuck)
}

func lookOfStored(run store.Run) look {
	return lookOfMark(store.RunMark{Outcome: run.Job.Outcome, IsStuck: run.IsStuck, IsUnrecorded: run.IsUnrecorded})
}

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
	event.JobRetrying:  lookRetrying,
	event.JobStuck:     lookStuck,
	event.JobUnstuck:   lookRunning.saying("Moving again"),
	event.JobOverdue:   lookOverdue,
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
	// Pace is set only in a strip.
	Pace event.Anomaly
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
