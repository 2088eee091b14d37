package api

import (
	"cmp"
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

type seriesStatus struct {
	Cluster   string           `json:"cluster"`
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Kind      event.SeriesKind `json:"kind"`

	State      string    `json:"state" doc:"failing, stuck, stale, missed, flapping, running, suspended, ok, unknown or deleted."`
	Since      time.Time `json:"since,omitzero" doc:"When the trouble or the suspension began."`
	Summary    string    `json:"summary,omitempty" doc:"That of the event behind the trouble."`
	SummaryUID string    `json:"troubleUid,omitempty" doc:"The run that summary is about."`
	Running    int       `json:"running" doc:"How many runs have not ended."`

	ConsecutiveFailures int       `json:"consecutiveFailures"`
	LastSuccessAt       time.Time `json:"lastSuccessAt,omitzero"`
	LastEventAt         time.Time `json:"lastEventAt,omitzero"`
	Schedule            string    `json:"schedule,omitempty"`
	TimeZone            string    `json:"timeZone,omitempty"`
	NextRunAt           time.Time `json:"nextRunAt,omitzero"`

	Succeeded             int      `json:"succeeded" doc:"Of the latest runs, like the figures that follow."`
	Failed                int      `json:"failed" doc:"It includes the lost runs."`
	SuccessRate           *float64 `json:"successRate,omitempty" doc:"From 0 to 1. It is absent until a run has succeeded or failed."`
	MedianDurationSeconds *float64 `json:"medianDurationSeconds,omitempty" doc:"Of the successes."`
	P95DurationSeconds    *float64 `json:"p95DurationSeconds,omitempty" doc:"Of the successes."`

	Withholding
}

func statusOf(s store.Series) seriesStatus {
	status := seriesStatus{
		Cluster: s.Cluster, Namespace: s.Namespace, Name: s.Name, Kind: s.Kind,
		State: string(s.State), Since: s.Since, Summary: s.Summary, SummaryUID: s.SummaryUID, Running: s.Running,
		ConsecutiveFailures: s.Streak, LastSuccessAt: s.LastSuccessAt, LastEventAt: s.LastEventAt,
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
	Items []seriesStatus `json:"items" nullable:"false"`
	Next  string         `json:"next,omitempty" doc:"The cursor of the next page. It is absent on the last."`
}

type seriesListInput struct {
	Place
	Name   string   `query:"name" doc:"The series' name."`
	State  []string `query:"state,explode" doc:"Any of the states."`
	Search string   `query:"search" doc:"A part of namespace/name, in either case."`
	Paging
}

type seriesInput struct {
	Namespace string `path:"namespace"`
	Name      string `path:"name"`
	Cluster   string `query:"cluster" doc:"By default, the one in which the series had its latest event."`
}

func (s *server) addSeries(api huma.API) {
	get(s, api, huma.Operation{OperationID: "listSeries", Path: "/series", Summary: "List series, those in trouble first"}, s.listSeries)
	get(s, api, huma.Operation{OperationID: "getSeries", Path: "/series/{namespace}/{name}", Summary: "Get a series"}, s.getSeries)
}

func (s *server) listSeries(ctx context.Context, input *seriesListInput) (seriesList, error) {
	states, stateErr := parseList("state", input.State, oneOf(store.States()))
	page, pageErr := input.parse()
	if err := cmp.Or(input.check(), stateErr, pageErr); err != nil {
		return seriesList{}, err
	}
	filter := store.SeriesFilter{Cluster: input.Cluster, Namespace: input.Namespace, Name: input.Name, Search: input.Search, States: states}
	return scoped(ctx, filter.Namespace, func(ctx context.Context, scope store.Scope) (seriesList, error) {
		list, err := s.Store.SeriesList(ctx, scope, filter, page)
		return seriesList{mapItems(list.Items, statusOf), string(list.Next)}, err
	})
}

func (s *server) getSeries(ctx context.Context, input *seriesInput) (seriesStatus, error) {
	if err := (Place{input.Cluster, input.Namespace}).check(); err != nil {
		return seriesStatus{}, err
	}
	return scoped(ctx, input.Namespace, func(ctx context.Context, scope store.Scope) (seriesStatus, error) {
		series, err := s.Store.Series(ctx, scope, store.SeriesKey{Cluster: input.Cluster, Namespace: input.Namespace, Name: input.Name})
		return statusOf(series), err
	})
}
