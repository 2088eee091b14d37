package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	maxEvents     = 40
	maxDeliveries = 60
	maxLabels     = 20
)

type runPage struct {
	Name, Series, SeriesURL, Cluster string

	Look                             look
	Summary, Ago, Now, Hint, Command string
	At                               moment
	Detail, LogTail, Result          string
	Progress                         *progress
	Events                           []eventRow
	Deliveries                       []deliveryRow
	EventsNote, DeliveriesNote       string
	Commands                         commands
	Facts                            []fact
}

type progress struct {
	Done, Total int64
	Text        string
}

type eventRow struct {
	look
	At      moment
	Summary string
}

type deliveryRow struct {
	Sink, Event, Why string
	Look             look
	At               moment
}

func (v *visit) run(ctx context.Context) (screen, error) {
	run, err := v.Store.Run(ctx, v.scope, v.request.PathValue("uid"))
	if errors.Is(err, store.ErrNotFound) {
		return v.notStored("run"), nil
	}
	if err != nil {
		return screen{}, err
	}
	key := store.SeriesKey{Cluster: run.Cluster, Namespace: run.Job.Namespace, Name: run.Series.Name, Kind: run.Series.Kind}
	series, err := v.Store.Series(ctx, v.scope, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return screen{}, err
	}
	series.Cluster, series.SeriesKey, v.withheld = run.Cluster, run.SeriesKey(), run.Withheld

	main := mainEvent(run)
	words := wordsOf(main)
	page := runPage{
		Name: message.Line(run.Job.Name, maxSentence), Series: message.Line(key.Namespace+"/"+key.Name, maxSentence), SeriesURL: v.seriesURL(key),
		Cluster: message.Line(run.Cluster, maxName), Look: lookOfStored(run.Run),
		Summary: words.Summary, At: v.second(main.Time), Ago: v.relative(main.Time).Text, Now: v.sinceThen(run.Run, series),
		Result: block(run.Result), Progress: progressOf(run.Events), Commands: v.runCommands(run, series), Facts: v.factsOf(run.Run),
	}
	if main.Type == event.JobSuspended {
		page.Look = lookSuspended
	}
	isCleanSuccess := run.Job.Outcome == event.OutcomeSucceeded && run.Cause == nil
	if !isCleanSuccess && main.Data.Severity != event.SeverityInfo {
		page.Hint, page.Command = adviceOn(run, main)
		page.Detail = words.Detail
	}
	page.LogTail = logTailOf(run)
	page.Events, page.EventsNote = v.eventRows(run.Events)
	page.Deliveries, page.DeliveriesNote = v.deliveryRows(run, main.ID)
	title := fmt.Sprintf("%s: %s/%s", page.Look.Label, message.Line(key.Namespace, maxName), page.Name)
	return screen{template: "run", title: title, cluster: run.Cluster, showsPresent: !run.HasEnded(), content: page}, nil
}

// sinceThen tells someone who follows an old link how its series is doing now.
func (v *visit) sinceThen(run store.Run, series store.Series) string {
	endedBadly := run.HasEnded() && run.Job.Outcome != event.OutcomeSucceeded
	switch {
	case series.State.IsTrouble() && !series.Since.IsZero():
		text := fmt.Sprintf("The series has been marked as %s since %s", series.State, v.minute(series.Since).Text)
		if series.ConsecutiveFailures > 1 {
			text += fmt.Sprintf(", and %s runs in a row have failed", number(series.ConsecutiveFailures))
		}
		return text + "."
	case endedBadly && series.LastSuccessAt.After(cmp.Or(run.Job.FinishedAt, run.Job.CreatedAt)):
		return fmt.Sprintf("The series has succeeded since, most recently %s.", v.minute(series.LastSuccessAt).Text)
	}
	return ""
}

// block keeps the end of a text, where a log says what went wrong.
func block(text string) string {
	return clip.Characters.Tail(strings.Trim(event.PlainText(text), "\n"), maxBlock)
}

// logTailOf takes the latest that any event has, since the verdict on a run that was stuck or aborted has none.
func logTailOf(run store.RunDetail) string {
	if run.Job.Outcome == event.OutcomeSucceeded {
		return ""
	}
	for _, e := range slices.Backward(run.Events) {
		if e.Data.Cause != nil && e.Data.Cause.LogTail != "" {
			return block(e.Data.Cause.LogTail)
		}
	}
	return ""
}

func progressOf(events []store.Event) *progress {
	for _, e := range slices.Backward(events) {
		p := e.Data.Progress
		if p == nil {
			continue
		}
		text := fmt.Sprintf("%s of %s", number(int(p.Done)), number(int(p.Total)))
		if p.Note != "" {
			text += ": " + message.Line(p.Note, maxSentence)
		}
		return &progress{p.Done, p.Total, text}
	}
	return nil
}

// isSuperseded is true of a report of progress that another follows directly.
func isSuperseded(events []store.Event, i int) bool {
	return events[i].Type == event.JobProgress && i+1 < len(events) && events[i+1].Type == event.JobProgress
}

// partOf is empty if nothing is left out.
func partOf(shown, all int) string {
	if shown == all {
		return ""
	}
	return fmt.Sprintf("%d of %s", shown, number(all))
}

// eventRows keeps the first event and the latest ones.
func (v *visit) eventRows(events []store.Event) (rows []eventRow, note string) {
	for i, e := range events {
		if !isSuperseded(events, i) {
			rows = append(rows, eventRow{lookOfEvent(e.Type), v.second(e.Time), message.Line(e.Data.Summary, maxSentence)})
		}
	}
	if len(rows) > maxEvents {
		rows = slices.Delete(rows, 1, len(rows)-maxEvents+1)
	}
	return rows, partOf(len(rows), len(events))
}

// deliveryRows begins with the main event, which is the one that a reader asks about, and goes on from the latest.
// Progress that has been delivered and superseded is left out, or it would crowd out who was paged.
func (v *visit) deliveryRows(run store.RunDetail, mainID string) (rows []deliveryRow, note string) {
	byEvent := map[string][]store.Delivery{}
	for _, d := range run.Deliveries {
		byEvent[d.EventID] = append(byEvent[d.EventID], d)
	}
	for i, e := range slices.Backward(run.Events) {
		var told []deliveryRow
		for _, d := range byEvent[e.ID] {
			if d.State != extension.Delivered || !isSuperseded(run.Events, i) {
				told = append(told, deliveryRow{
					Sink: message.Line(d.Sink, maxName), Event: message.Line(e.Type.Short(), maxName), Why: whyOf(d), At: v.second(d.At),
					Look: cmp.Or(deliveryLooks[d.State], lookUnknown),
				})
			}
		}
		if e.ID == mainID {
			rows = slices.Insert(rows, 0, told...)
		} else {
			rows = append(rows, told...)
		}
	}
	rows = rows[:min(len(rows), maxDeliveries)]
	return rows, partOf(len(rows), len(run.Deliveries))
}

func whyOf(d store.Delivery) string {
	reason := message.Line(d.Reason, maxSentence)
	if d.Withheld != 0 {
		reason = "(withheld)"
	}
	switch {
	case d.Attempts == 0, d.Attempts == 1 && d.State == extension.Delivered:
		return reason
	case reason == "":
		return "After " + counted(d.Attempts, "attempt")
	case d.State == extension.Delivered:
		return fmt.Sprintf("After %s. The last error was: %s", counted(d.Attempts, "attempt"), reason)
	}
	return fmt.Sprintf("After %s: %s", counted(d.Attempts, "attempt"), reason)
}

func (v *visit) factsOf(run store.Run) (facts []fact) {
	add := func(name, value string) {
		if value != "" && value != dash {
			facts = append(facts, fact{Name: name, Value: message.Line(value, maxSentence)})
		}
	}
	job := run.Job
	add("Started", v.second(job.StartedAt).Text)
	add("Ended", v.second(job.FinishedAt).Text)
	add("Took", v.took(run))
	if run.Series.UsualDurationSeconds != nil {
		add("Usually takes", length(time.Duration(*run.Series.UsualDurationSeconds)*time.Second))
	}
	for _, f := range wordsOf(event.Event{Data: run.Data}).Facts {
		if f.Name != "Duration" {
			add(f.Name, f.Value)
		}
	}
	if run.Cause != nil {
		add("Pod", run.Cause.Pod)
	}
	add("UID", job.UID)
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(job.Labels)) {
		value := job.Labels[key]
		repeatsUID := strings.HasSuffix(key, "controller-uid") && value == job.UID
		repeatsName := strings.HasSuffix(key, "job-name") && value == job.Name
		if !repeatsUID && !repeatsName {
			labels = append(labels, key+"="+value)
		}
	}
	name := "Labels"
	for _, label := range labels[:min(len(labels), maxLabels)] {
		add(name, label)
		name = ""
	}
	if len(labels) > maxLabels {
		add("", fmt.Sprintf("and %d more", len(labels)-maxLabels))
	}
	return facts
}
