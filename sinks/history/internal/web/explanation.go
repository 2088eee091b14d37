package web

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// explanation says why a series needs attention, since when, and what to type.
type explanation struct {
	Heading, Summary, Hint, Command, RunURL string
	Streak, Lasted                          string
	// Marks say who has acknowledged or silenced the alert.
	Marks []string
	Since *moment
}

var stateHeadings = map[event.State]string{
	event.StateFailing:  "A run has failed since the last success",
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
	why := &explanation{Heading: stateHeadings[series.State], Summary: message.Line(series.Summary(), maxSentence), Marks: v.marksOf(series.Alert)}
	if series.Trouble != nil && series.Trouble.Type == event.JobAborted {
		why.Heading = "Its runs keep being deleted before they end"
	}
	if !series.Since.IsZero() {
		why.Since, why.Lasted = new(v.minute(series.Since)), roughly(v.clock.now.Sub(series.Since))
	}
	if series.ConsecutiveFailures > 1 {
		why.Streak = fmt.Sprintf("%s in a row", number(series.ConsecutiveFailures))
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
		hint, command := adviceOn(run, *series.Trouble)
		why.Hint, why.Command = message.Line(hint, maxSentence), command
	}
	return why, nil
}

// marksOf takes nil for no alert.
func (v *visit) marksOf(alert *event.Alert) (lines []string) {
	if alert == nil {
		return nil
	}
	add := func(what string, m *event.Mark) {
		if m == nil {
			return
		}
		if m.By != "" {
			what += " by " + message.Line(m.By, maxName)
		}
		if !m.Until.IsZero() {
			what += " until " + v.minute(m.Until).Text
		} else if !m.At.IsZero() {
			what += ", " + v.minute(m.At).Text
		}
		if m.Comment != "" {
			what += ": " + message.Line(m.Comment, maxSentence)
		}
		lines = append(lines, what)
	}
	add("Acknowledged", alert.Acknowledged)
	add("Silenced", alert.Silenced)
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
