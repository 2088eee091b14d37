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
	Since                                   *moment
}

var stateHeadings = map[store.State]string{
	store.StateFailing:  "A run has failed since the last success",
	store.StateStuck:    "A run cannot move",
	store.StateStale:    "No run has succeeded in the promised time",
	store.StateMissed:   "A run did not start",
	store.StateFlapping: "Its runs fail and succeed by turns",
}

// explain returns nil for a series that needs no attention.
func (v *visit) explain(ctx context.Context, series store.Series) (*explanation, error) {
	if !series.State.NeedsAttention() {
		return nil, nil
	}
	why := &explanation{Heading: stateHeadings[series.State], Summary: message.Line(series.Summary, maxSentence)}
	if !series.Since.IsZero() {
		why.Since, why.Lasted = new(v.minute(series.Since)), roughly(v.clock.now.Sub(series.Since))
	}
	if series.Streak > 1 {
		why.Streak = fmt.Sprintf("%s in a row", number(series.Streak))
	}
	// Only the run knows whether it has been pruned since, or its Job deleted.
	var run store.RunDetail
	if series.SummaryUID != "" {
		var err error
		run, err = v.Store.Run(ctx, v.scope, series.SummaryUID)
		if err == nil {
			why.RunURL = v.runURL(series.SummaryUID)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	if series.SummaryEvent != nil {
		hint, command := adviceOn(run, *series.SummaryEvent)
		why.Hint, why.Command = message.Line(hint, maxSentence), command
	}
	return why, nil
}

func runsOf(key store.SeriesKey) store.Filter {
	return store.Filter{Cluster: key.Cluster, Namespace: key.Namespace, Series: key.Name}
}

// mainEvent is the one that says how a run stands: its verdict, why it is stuck, or else the latest.
func mainEvent(run store.RunDetail) event.Event {
	isMain := func(e event.Event) bool {
		if run.HasEnded() {
			return e.Type.IsVerdict() && e.Data.Job.Outcome == run.Job.Outcome
		}
		return !run.IsStuck || e.Type == event.JobStuck
	}
	for _, e := range slices.Backward(run.Events) {
		if isMain(e.Event) {
			return e.Event
		}
	}
	return event.Event{Time: run.Job.CreatedAt, Data: run.Data} // its events have been pruned, or it ended before jobherald came
}
