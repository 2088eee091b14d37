package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	runsPerPage = 20
	maxPlotted  = 800
	maxCauses   = 10
	// The plot has room for more missed runs than the list.
	maxMissedPlotted, maxMissedListed = 100, 8
)

var seriesPeriods = []period{{"1h", "Hour", time.Hour}, {"24h", "Day", day}, {"7d", "Week", week}, {"30d", "Month", 30 * day}, {"90d", "90 days", 90 * day}}

type seriesPage struct {
	Kind, Namespace, NamespaceURL, Cluster, Name, Schedule string

	States, Remarks []look
	// Marks are for a series without an alert: who resolved the last one, and its silences.
	Marks   []string
	Why     *explanation
	Figures []figure
	Records string
	// Only says which runs the table is narrowed to, and All leads back to all of them.
	Only, All  string
	Periods    []anchor
	Plot       *plot
	Empty      *emptyState
	Tally      string
	Runs       []runRow
	Pager      pager
	Causes     []causeRow
	CausesNote string
	CanMiss    bool
	Missed     []eventRow
	MissedNote string
	Commands   commands
}

type fact struct{ Name, Value, Note string }

type runRow struct {
	UID, URL, Name, Took, Pace, Cause string
	Look                              look
	Started                           moment
}

type causeRow struct {
	Cause, Count, Share, URL string
	IsCurrent                bool
	Latest                   moment
}

var kindNames = map[event.SeriesKind]string{event.SeriesNamed: "Series", event.SeriesGenerated: "Jobs with names like this", event.SeriesJob: "Jobs of this name"}

func (v *visit) series(ctx context.Context) (screen, error) {
	key := store.SeriesKey{Cluster: v.query.Get("cluster"), Namespace: v.request.PathValue("namespace"), Name: v.request.PathValue("name"), Kind: event.SeriesKind(v.query.Get("kind"))}
	series, err := v.Store.Series(ctx, v.scope, key)
	if errors.Is(err, store.ErrNotFound) {
		return v.notStored("series"), nil
	}
	if err != nil {
		return screen{}, err
	}
	v.withheld = series.Withheld
	span, periods, err := v.choosePeriod(seriesPeriods, v.fittingPeriod(series))
	if err != nil {
		return screen{}, err
	}
	page := seriesPage{
		Kind: cmp.Or(kindNames[series.Kind], message.Line(string(series.Kind), maxName)), Cluster: message.Line(series.Cluster, maxName),
		Namespace: message.Line(series.Namespace, maxName), NamespaceURL: v.link("/", url.Values{"namespace": {series.Namespace}}),
		Name: message.Line(series.Name, maxSentence), Schedule: message.Line(series.Schedule+" "+series.TimeZone, maxSentence),
		States: looksOf(series), Remarks: remarksOn(series), Records: v.recordsNote(series.Cluster),
		Figures: v.figures(series), Periods: periods, Commands: v.seriesCommands(series),
	}
	if series.Alert == nil {
		page.Marks = v.marksOf(series)
	}
	page.Why, err = v.explain(ctx, series)
	if err != nil {
		return screen{}, err
	}
	filter := runsOf(series.Key())
	filter.Since = v.nextMinute().Add(-span)
	err = errors.Join(v.addPlot(ctx, &page, series, filter), v.addRuns(ctx, &page, filter), v.addCauses(ctx, &page, filter))
	title := fmt.Sprintf("%s: %s/%s", page.States[0].Label, page.Namespace, page.Name)
	return screen{template: "series", title: title, cluster: series.Cluster, showsPresent: true, content: page}, err
}

// fittingPeriod is a week, unless all of a young series fits into less, or it takes more to reach the latest run.
func (c clock) fittingPeriod(series store.Series) string {
	needed := week
	if runs := series.Latest; len(runs) > 0 {
		age := func(run store.RunMark) time.Duration { return c.nextMinute().Sub(run.CreatedAt) }
		if len(runs) < store.LatestRuns {
			needed = min(needed, age(runs[len(runs)-1]))
		}
		needed = max(needed, age(runs[0]))
	}
	for _, p := range seriesPeriods {
		if p.length >= needed {
			return p.name
		}
	}
	return seriesPeriods[len(seriesPeriods)-1].name
}

// notStored says the same of what the caller may not see as of what does not exist.
func (v *visit) notStored(noun string) screen {
	advice := "If it has only just started, it will appear here by itself. Otherwise check the address. An old one may have been pruned from the history."
	if !v.scope.AllNamespaces {
		advice += " It may also be in a namespace that your token does not cover."
	}
	return emptyScreen(http.StatusNotFound, emptyState{
		look: look{Tone: blue, Icon: "i-clock"}, Title: "Waiting for this " + noun, Advice: advice,
		Link: &anchor{Text: "Go to the overview", URL: v.link("/", nil)},
	})
}

func (v *visit) addPlot(ctx context.Context, page *seriesPage, series store.Series, filter store.Filter) error {
	runs, err := v.Store.RunMarks(ctx, v.scope, filter, maxPlotted)
	if err != nil {
		return err
	}
	missed, err := v.Store.Events(ctx, v.scope, store.EventFilter{Filter: filter, Types: []event.Type{event.CronJobMissed}}, store.Page{Limit: maxMissedPlotted})
	if err != nil {
		return err
	}
	page.CanMiss = series.Kind == event.SeriesCronJob || series.Schedule != "" || len(missed.Items) > 0
	for _, e := range missed.Items[:min(len(missed.Items), maxMissedListed)] {
		v.withheld |= e.Withheld
		page.Missed = append(page.Missed, eventRow{At: v.minute(e.Time), Summary: v.summaryOf(e.Data.Summary, &e.Event, maxSentence)})
	}
	if len(missed.Items) > maxMissedListed {
		page.MissedNote = fmt.Sprintf("The latest %d", maxMissedListed)
	}
	if len(runs) == 0 {
		page.Empty = &emptyState{look: lookUnknown, Title: "No run in this period", Advice: "Choose a longer period to see earlier runs."}
		return nil
	}
	page.Tally = tally(runs)
	along := axis{filter.Since, v.nextMinute()}
	if len(runs) < maxPlotted {
		page.Plot = v.plotOf(series, runs, missed.Items, along)
		return nil
	}
	along.since = runs[maxPlotted-1].CreatedAt.Truncate(time.Minute)
	page.Plot = v.plotOf(series, runs, missed.Items, along)
	page.Plot.Notes = append(page.Plot.Notes, fmt.Sprintf("Only the latest %d runs of the period are drawn.", maxPlotted))
	outcomes, err := v.Store.OutcomeCounts(ctx, v.scope, filter)
	counts := map[string]int{}
	for outcome, count := range outcomes {
		counts[lookOfRun(outcome, false).Label] += count
	}
	page.Tally = tallyOf(counts)
	return err
}

func (v *visit) addRuns(ctx context.Context, page *seriesPage, filter store.Filter) error {
	switch filter.Cause = v.query.Get("cause"); v.query.Get("outcome") {
	case "":
	case string(event.OutcomeFailed):
		filter.Outcomes, page.Only = store.Failures(), "Only those that failed"
	default:
		return badAddress("Its outcome must be failed.")
	}
	if filter.Cause != "" {
		page.Only = "Only those with the cause " + message.Line(filter.Cause, 2*maxName)
	}
	page.All = v.here("outcome", "", "cause", "") + "#runs"
	list, err := v.Store.Runs(ctx, v.scope, filter, store.Page{Limit: runsPerPage, Cursor: store.Cursor(v.query.Get("cursor"))})
	for _, run := range list.Items {
		job := run.Job
		v.withheld |= run.Withheld
		row := runRow{
			UID: job.RunUID(), URL: v.runURL(job.RunUID()), Name: message.Line(job.Name, maxName), Look: lookOfStored(run),
			Started: v.minute(cmp.Or(job.StartedAt, job.CreatedAt)), Took: v.took(run),
		}
		if run.Pace != "" {
			row.Pace = "Unusually " + string(run.Pace)
		}
		row.Cause = message.Line(run.ShortCause(), 2*maxName)
		page.Runs = append(page.Runs, row)
	}
	page.Pager = v.cursorPager(list.Next, "Latest", "Earlier")
	for _, link := range []*anchor{page.Pager.Previous, page.Pager.Next} {
		if link != nil {
			link.URL += "#runs"
		}
	}
	return err
}

func (c clock) took(run store.Run) string {
	switch {
	case run.Job.DurationSeconds != nil:
		return length(time.Duration(*run.Job.DurationSeconds) * time.Second)
	case !run.HasEnded() && !run.Job.StartedAt.IsZero():
		return length(c.now.Sub(run.Job.StartedAt)) + " so far"
	}
	return dash
}

func (v *visit) addCauses(ctx context.Context, page *seriesPage, filter store.Filter) error {
	causes, err := v.Store.FailuresByCause(ctx, v.scope, filter)
	total := 0
	for _, cause := range causes {
		total += cause.Count
	}
	for _, cause := range causes[:min(len(causes), maxCauses)] {
		row := causeRow{
			Cause: message.Line(cause.Cause, 2*maxName), Count: counted(cause.Count, "run"),
			Share: percent(float64(cause.Count) / float64(total)), Latest: v.relative(cause.LatestAt),
			URL: v.here("outcome", string(event.OutcomeFailed), "cause", cause.Cause) + "#runs", IsCurrent: cause.Cause != "" && cause.Cause == v.query.Get("cause"),
		}
		if cause.Withheld != 0 {
			row.Cause, v.withheld = "Withheld", v.withheld|cause.Withheld
		}
		page.Causes = append(page.Causes, row)
	}
	if len(causes) > maxCauses {
		page.CausesNote = fmt.Sprintf("The most frequent %d of %s", maxCauses, number(len(causes)))
	}
	return err
}
