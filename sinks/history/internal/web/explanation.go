package web

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// explanation says why a series needs attention, since when, and what to do.
type explanation struct {
	Heading, Summary, Hint, Command, RunURL, Runbook string
	Streak, Lasted                                   string
	// Notes say what its other states mean for the alert.
	Notes []string
	// LastKnown says why it may no longer be true.
	LastKnown string
	// Marks say who has acknowledged the alert, and which silences hold.
	Marks   []string
	Since   *moment
	Buttons *buttons
}

var stateNotes = map[event.State]string{
	event.StateSuspended: "It is suspended, so no run is due.",
	event.StateDeleted:   "It has been deleted.",
}

var stateHeadings = map[event.State]string{
	event.StateFailing:  "A run has failed, and none has succeeded since",
	event.StateStuck:    "A run cannot move",
	event.StateStale:    "No run has succeeded in the promised time",
	event.StateMissed:   "A run did not start",
	event.StateOverdue:  "A run takes too long",
	event.StateSuspect:  "The last success may not have done its work",
	event.StateRetrying: "A run has had failed attempts",
	event.StateFlapping: "Its runs fail and succeed by turns",
}

// explain returns nil for a series that needs no attention.
func (v *visit) explain(ctx context.Context, series store.Series) (*explanation, error) {
	if !series.State.IsTrouble() {
		return nil, nil
	}
	why := &explanation{
		Heading: stateHeadings[series.State], Summary: v.summaryOf(series.Summary(), series.Trouble, maxSentence),
		Marks: v.marksOf(series), LastKnown: v.whyLastKnown(series),
	}
	for _, state := range series.Also {
		if note := stateNotes[state]; note != "" && series.State != event.StateStale { // the summary of a broken promise says so itself
			why.Notes = append(why.Notes, note)
		}
	}
	if series.Trouble != nil && series.Trouble.Type == event.JobAborted {
		why.Heading = "Its runs keep being deleted before they end"
	}
	if !series.Since.IsZero() {
		why.Since, why.Lasted = new(v.minute(series.Since)), roughly(v.clock.now.Sub(series.Since))
	}
	if failures := series.Failures(); failures > max(series.ConsecutiveFailures, 1) {
		why.Streak = counted(failures, "failure")
	} else if failures > 1 {
		why.Streak = number(failures) + " in a row"
	}
	// Only the run knows whether it has been pruned since, or its Job deleted.
	var run store.RunDetail
	if series.TroubleUID() != "" {
		var err error
		run, err = v.Store.Run(ctx, v.scope, series.TroubleUID())
		if err == nil {
			why.RunURL = v.runURL(series.TroubleUID())
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	if series.Trouble != nil {
		hint, command := adviceOn(run, *series.Trouble, series)
		why.Hint, why.Command, why.Runbook = message.Line(hint, maxSentence), command, series.Trouble.Data.Runbook
	}
	var err error
	why.Buttons, err = v.buttonsFor(ctx, series)
	return why, err
}

func (v *visit) marksOf(series store.Series) (lines []string) {
	add := func(what string, m *event.Mark, when string) {
		if m.By == event.ByConfig {
			what += " by a window in the config"
		} else if m.By != "" {
			what += " by " + message.Line(m.By, maxName)
		}
		lines = append(lines, strings.TrimSuffix(what+when+": "+message.Line(m.Comment, maxSentence), ": "))
	}
	alert := cmp.Or(series.Alert, &event.Alert{})
	if ack := alert.Acknowledged; ack != nil {
		add("Acknowledged", ack, strings.TrimSuffix(", "+v.minute(ack.At).Text, ", "))
	}
	if resolved := series.Resolved; resolved != nil {
		add("Resolved", resolved, ", "+v.minute(resolved.At).Text)
	}
	for _, silence := range series.Silences {
		what, when := "Silenced", " until "+v.minute(silence.Until).Text
		if series.Alert != nil && alert.Silenced == nil {
			what = "Partly silenced"
		}
		if silence.Target != "" && silence.Target != series.Namespace+"/"+series.Name {
			when += ", with all of " + message.Line(silence.Target, 2*maxName)
		}
		add(what, &silence.Mark, when)
	}
	return lines
}

func runsOf(key store.SeriesKey) store.Filter {
	return store.Filter{Cluster: key.Cluster, Namespace: key.Namespace, Series: key.Name, Kind: key.Kind}
}

// mainEvent is the one that says how a run stands: its verdict, why it is stuck, or else the latest.
func mainEvent(run store.RunDetail) event.Event {
	isMain := func(e event.Event) bool {
		if run.HasEnded() {
			return e.Type.IsVerdict() && e.Data.Job.Outcome == run.Job.Outcome
		}
		saysStuck := e.Type == event.JobStuck && e.Data.Severity != event.SeverityInfo
		return saysStuck == run.IsStuck
	}
	for _, e := range slices.Backward(run.Events) {
		if isMain(e.Event) {
			return e.Event
		}
	}
	return event.Event{Time: run.Job.CreatedAt, Data: run.Data} // the history has no event of it
}
