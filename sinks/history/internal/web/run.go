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
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	maxEvents = 40
	maxLabels = 20
)

type runPage struct {
	Name, Series, SeriesURL, Cluster string

	Look                                      look
	Summary, Ago, Now, Hint, Command, Runbook string
	At                                        moment
	Detail, LogTail, Result                   string
	Progress                                  *progress
	// Alert is that of its series. It has no summary if it is about this run.
	Alert                      *card
	Events                     []eventRow
	Deliveries                 []deliveryRow
	EventsNote, DeliveriesNote string
	Commands                   commands
	Facts                      []fact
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

func (v *visit) run(ctx context.Context) (screen, error) {
	run, err := v.Store.Run(ctx, v.scope, v.request.PathValue("uid"))
	if errors.Is(err, store.ErrNotFound) {
		return v.notStored("run"), nil
	}
	if err == nil {
		err = v.Store.AddLastSent(ctx, v.scope, &run)
	}
	if err != nil {
		return screen{}, err
	}
	key := store.SeriesKey{Cluster: run.Cluster, Namespace: run.Job.Namespace, Name: run.Series.Name, Kind: run.Series.Kind}
	series, err := v.Store.Series(ctx, v.scope, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return screen{}, err
	}
	series.Cluster, series.SeriesKey, v.withheld = run.Cluster, run.SeriesKey(), run.Withheld|series.Withheld

	main := mainEvent(run)
	words := wordsOf(main)
	page := runPage{
		Name: message.Line(run.Job.Name, maxSentence), Series: message.Line(key.Namespace+"/"+key.Name, maxSentence), SeriesURL: v.seriesURL(key),
		Cluster: message.Line(run.Cluster, maxName), Look: lookOfStored(run.Run),
		Summary: words.Summary, At: v.second(main.Time), Ago: v.relative(main.Time).Text, Now: v.sinceThen(run.Run, series),
		Runbook: run.Runbook, Result: block(run.Result), Progress: progressOf(run.Events), Commands: v.runCommands(run, series), Facts: v.factsOf(run.Run),
	}
	if main.Type == event.JobSuspended {
		page.Look = lookSuspended
	}
	isCleanSuccess := run.Job.Outcome == event.OutcomeSucceeded && run.Cause == nil
	if !isCleanSuccess && main.Data.Severity != event.SeverityInfo {
		page.Hint, page.Command = adviceOn(run, main, series)
		page.Detail = words.Detail
	}
	if page.Alert, err = v.alertBeside(ctx, run.Run, series); err != nil {
		return screen{}, err
	}
	page.LogTail = logTailOf(run)
	page.Events, page.EventsNote = v.eventRows(run.Events)
	page.Deliveries, page.DeliveriesNote = v.deliveryRows(run, main.ID)
	title := fmt.Sprintf("%s: %s/%s", page.Look.Label, message.Line(key.Namespace, maxName), page.Name)
	return screen{template: "run", title: title, cluster: run.Cluster, showsPresent: !run.HasEnded(), content: page}, nil
}

// alertBeside lets someone who has followed a message's link act there. It returns nil if the series has no alert.
func (v *visit) alertBeside(ctx context.Context, run store.Run, series store.Series) (*card, error) {
	c, err := v.cardOf(ctx, series)
	if c == nil {
		return nil, err
	}
	c.Why.Hint, c.Why.Command = "", ""
	if series.TroubleUID() == run.Job.RunUID() {
		c.Why.Summary, c.Why.RunURL, c.Why.Runbook = "", "", ""
	}
	return c, err
}

// sinceThen tells someone who follows an old link that its series has done well since.
func (v *visit) sinceThen(run store.Run, series store.Series) string {
	endedBadly := run.HasEnded() && run.Job.Outcome != event.OutcomeSucceeded
	if endedBadly && series.LastSuccessAt.After(cmp.Or(run.Job.FinishedAt, run.Job.CreatedAt)) {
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

func (v *visit) factsOf(run store.Run) (facts []fact) {
	add := func(name, value string) {
		if value != "" && value != dash {
			facts = append(facts, fact{Name: name, Value: message.Line(value, maxSentence)})
		}
	}
	job := run.Job
	add("Started", v.second(job.StartedAt).Text)
	add("Ended", v.second(job.FinishedAt).Text)
	took, usual := v.took(run), run.Usual
	if learned := run.Series.UsualDurationSeconds; learned != nil {
		usual = new(time.Duration(*learned) * time.Second)
	}
	if run.Pace != "" {
		took += ", " + paceWords(run.Pace, job.FinishedAt.Sub(job.StartedAt), usual)
	}
	add("Took", took)
	if usual != nil {
		add("Usually takes", length(*usual))
	}
	for _, f := range wordsOf(event.Event{Data: run.Data}).Facts {
		if f.Name != "Duration" {
			add(f.Name, f.Value)
		}
	}
	if run.Cause != nil {
		add("Pod", run.Cause.Pod)
	}
	if job.IsWorkload() {
		add("Kind", job.Kind+" ("+job.APIVersion+")")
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
