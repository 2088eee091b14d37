package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

// SeriesStatus is exported because huma describes only exported parts.
type SeriesStatus struct {
	Cluster   string           `json:"cluster" doc:"The name that its cluster has in jobherald's config."`
	Namespace string           `json:"namespace" doc:"The namespace that its runs share."`
	Name      string           `json:"name" doc:"The name of what joins its runs, such as their CronJob."`
	Kind      event.SeriesKind `json:"kind" doc:"What joins its runs: CronJob, JobSet, ScaledJob, Hook (of Helm or Argo CD), Named (the annotation jobherald/series), Generated (a generated or stamped name), Job (only their name), or the kind of a workload or of its schedule."`

	State      seriesState     `json:"state"`
	States     []event.State   `json:"states" nullable:"false" doc:"All that hold: state, any other trouble, and suspended or deleted. The filter state goes by these."`
	Since      time.Time       `json:"since,omitzero" doc:"When the trouble or the suspension began."`
	Summary    string          `json:"summary,omitempty" doc:"What the trouble is, in one sentence."`
	SummaryUID string          `json:"troubleUid,omitempty" doc:"The UID of the run that has the trouble, if a run has it. The history lacks one that ended before it began."`
	Running    int             `json:"running" doc:"How many runs have started and not ended."`
	Queued     int             `json:"queued" doc:"How many runs are suspended or have yet to start."`
	Alert      *event.Alert    `json:"alert,omitempty" doc:"Its open alert. It is there exactly if the state is trouble."`
	Silences   []event.Silence `json:"silences,omitempty" nullable:"false" doc:"Up to five that hold for it or for any of its trouble, the last to end first. A one-off Job without an alert lists only those that name it alone."`
	Resolved   *event.Mark     `json:"resolved,omitempty" doc:"Who resolved its last alert. It is there until the next success or alert."`
	LastRun    *lastRun        `json:"lastRun,omitempty" doc:"The run that was created last, which may be unfinished."`

	ConsecutiveFailures int       `json:"consecutiveFailures" doc:"How many runs have failed since the last success."`
	LastSuccessAt       time.Time `json:"lastSuccessAt,omitzero" doc:"When a run last succeeded. It is absent if none is known to have."`
	LastEventAt         time.Time `json:"lastEventAt,omitzero" doc:"The time of its latest event. It is absent if the history has had none."`
	Schedule            string    `json:"schedule,omitempty" doc:"Its CronJob's schedule. It is absent without one."`
	TimeZone            string    `json:"timeZone,omitempty" doc:"The time zone of the schedule, if its CronJob names one."`
	NextRunAt           time.Time `json:"nextRunAt,omitzero" doc:"When the schedule is next due. It is absent without a schedule, and for a CronJob that is suspended or deleted."`

	Succeeded             int      `json:"succeeded" doc:"How many of the latest 40 runs have succeeded."`
	Failed                int      `json:"failed" doc:"How many of the latest 40 runs have failed or been lost. An aborted run has neither failed nor succeeded."`
	SuccessRate           *float64 `json:"successRate,omitempty" doc:"The share of succeeded in succeeded and failed, from 0 to 1. It is absent while both are 0."`
	MedianDurationSeconds *float64 `json:"medianDurationSeconds,omitempty" doc:"The median duration of the successes among the latest 40 runs. It is absent if there is none."`
	P95DurationSeconds    *float64 `json:"p95DurationSeconds,omitempty" doc:"The 95th percentile of the same durations."`

	Withholding
}

// lastRun gives the schema a name of its own, beside that of a whole Run.
type lastRun event.Run

type seriesState string

// Schema implements [huma.SchemaProvider].
func (seriesState) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Description: `How the series is doing. The first eight states are trouble, the worst first.
- failing: a run has failed or been lost, and no later one has succeeded
- stuck: a run cannot move
- stale: it has had no success in the promised time, or its runs keep being deleted before they end
- missed: its CronJob has missed a run, and has not recovered
- overdue: a run takes too long
- flapping: its runs fail and succeed by turns
- suspect: its last success was too quick, or was cut short
- retrying: a run has had failed attempts, and a sink for people lists job.retrying
- running: a run has started and not ended
- queued: a run is suspended or has yet to start
- suspended: its CronJob is suspended
- ok: a run has succeeded
- unknown: no run is known to have succeeded
- deleted: its CronJob is gone, and no run is under way`}
}

func statusOf(s store.Series) SeriesStatus {
	status := SeriesStatus{
		Cluster: s.Cluster, Namespace: s.Namespace, Name: s.Name, Kind: s.Kind,
		State: seriesState(s.State), States: s.AllStates(), Silences: s.Silences, Resolved: s.Resolved, Since: s.Since, Summary: s.Summary(), SummaryUID: s.TroubleUID(),
		Running: s.Running, Queued: s.Queued, Alert: s.Alert, LastRun: (*lastRun)(s.LastRun),
		ConsecutiveFailures: s.ConsecutiveFailures, LastSuccessAt: s.LastSuccessAt, LastEventAt: s.LastEventAt,
		Schedule: s.Schedule, TimeZone: s.TimeZone, NextRunAt: s.NextRunAt, Succeeded: s.Succeeded, Failed: s.Failed,
		Withholding: withholding(s.Withheld),
	}
	rate, isKnown := s.SuccessRate()
	if isKnown {
		status.SuccessRate = &rate
	}
	if s.Succeeded > 0 {
		status.MedianDurationSeconds, status.P95DurationSeconds = new(s.MedianDuration.Seconds()), new(s.P95Duration.Seconds())
	}
	return status
}

type seriesList struct {
	Items []SeriesStatus `json:"items" nullable:"false" doc:"Those in trouble are first, in the order of the alerts. The others follow by state, namespace, name, cluster and kind."`
	Next  string         `json:"next,omitempty" doc:"The cursor of the next page. Only the last page has none: a page of large items ends before its limit."`
	Noticed
}

type seriesDetail struct {
	SeriesStatus
	Noticed
}

// SeriesListInput is exported so that huma finds its fields where it is embedded.
type SeriesListInput struct {
	Place
	Name   string   `query:"name" doc:"The series' name. Only this finds one that ran once or is no longer watched, and has been at rest for three days."`
	Kind   string   `query:"kind" doc:"The series' kind, such as CronJob."`
	State  []string `query:"state,explode" doc:"Any of the states of a series, such as failing,stuck, or trouble for all that have an alert."`
	Search string   `query:"search" doc:"A part of namespace/name, in upper or lower case."`
	Paging
}

type seriesInput struct {
	Namespace string `path:"namespace" doc:"The series' namespace."`
	Name      string `path:"name" doc:"The series' name, such as that of a CronJob."`
	Cluster   string `query:"cluster" doc:"Which cluster, if several have the series. By default it is the one in trouble, or else the latest."`
	Kind      string `query:"kind" doc:"Which kind, if several series have the name. By default it is the one in trouble, or else the latest."`
}

func (s *server) addSeries(api huma.API) {
	get(s, api, huma.Operation{OperationID: "listSeries", Path: "/series", Summary: "List series, those in trouble first"}, s.listSeries)
	get(s, api, huma.Operation{OperationID: "getSeries", Path: "/series/{namespace}/{name}", Summary: "Get a series"}, s.getSeries)
	get(s, api, huma.Operation{OperationID: "listAlerts", Path: "/alerts", Summary: "List the open alerts, those that most need a person first"}, s.listAlerts)
}

func (s *server) listSeries(ctx context.Context, input *SeriesListInput) (seriesList, error) {
	filter, page, err := input.parseAmong(event.States())
	if err != nil {
		return seriesList{}, err
	}
	return scoped(ctx, filter.Namespace, func(ctx context.Context, scope store.Scope) (seriesList, error) {
		list, err := s.Store.SeriesList(ctx, scope, filter, page)
		if err != nil {
			return seriesList{}, err
		}
		noticed, err := s.noticesOf(ctx, scope, filter.Cluster, time.Time{})
		return seriesList{mapItems(list.Items, statusOf), string(list.Next), noticed}, err
	})
}

func (input *SeriesListInput) parseAmong(known []event.State) (store.SeriesFilter, store.Page, error) {
	states, stateErr := parseList("state", input.State, oneOf(append(slices.Clone(known), store.AnyTrouble)))
	kind, kindErr := parseKind(input.Kind)
	page, pageErr := input.parse()
	filter := store.SeriesFilter{Cluster: input.Cluster, Namespace: input.Namespace, Name: input.Name, Kind: kind, Search: input.Search, States: states}
	return filter, page, cmp.Or(input.check(), stateErr, kindErr, pageErr)
}

func (s *server) getSeries(ctx context.Context, input *seriesInput) (seriesDetail, error) {
	kind, err := parseKind(input.Kind)
	if err := cmp.Or(Place{input.Cluster, input.Namespace}.check(), err); err != nil {
		return seriesDetail{}, err
	}
	return scoped(ctx, input.Namespace, func(ctx context.Context, scope store.Scope) (seriesDetail, error) {
		series, err := s.Store.Series(ctx, scope, store.SeriesKey{Cluster: input.Cluster, Namespace: input.Namespace, Name: input.Name, Kind: kind})
		if err != nil {
			return seriesDetail{}, err
		}
		noticed, err := s.noticesOf(ctx, scope, series.Cluster, time.Time{})
		return seriesDetail{statusOf(series), noticed}, err
	})
}
