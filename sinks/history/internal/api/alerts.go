package api

import (
	"context"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

type openAlert struct {
	event.Alert
	Withholding
}

func alertOf(series store.Series) openAlert {
	return openAlert{*series.Alert, withholding(series.Withheld)}
}

type alertList struct {
	Items []openAlert `json:"items" nullable:"false" doc:"Those that nobody has acknowledged or silenced are first, recurring before one-off, and then by how long and how often."`
	Next  string      `json:"next,omitempty" doc:"The cursor of the next page. Only the last page has none."`
	Noticed
}

type alertListInput struct {
	SeriesListInput
	MaxAge string `query:"maxAge" doc:"A duration such as 10s. A cluster that may lack what happened longer ago than that has the notice Behind. A daemon confirms every 5s that nothing is missing."`
}

func (s *server) listAlerts(ctx context.Context, input *alertListInput) (alertList, error) {
	var needed time.Time
	if input.MaxAge != "" {
		maxAge, err := config.ParseDuration(input.MaxAge)
		if err != nil {
			return alertList{}, badParameter("maxAge", "%q %v", input.MaxAge, err)
		}
		needed = time.Now().Add(-maxAge)
	}
	trouble := event.TroubleStates()
	filter, page, err := input.parseAmong(trouble)
	if err != nil {
		return alertList{}, err
	}
	if len(filter.States) == 0 {
		filter.States = trouble
	}
	return scoped(ctx, filter.Namespace, func(ctx context.Context, scope store.Scope) (alertList, error) {
		list, err := s.Store.SeriesList(ctx, scope, filter, page)
		if err != nil {
			return alertList{}, err
		}
		alerts := mapItems(list.Items, alertOf)
		noticed, err := s.noticesOf(ctx, scope, filter.Cluster, needed)
		return alertList{alerts, string(list.Next), noticed}, err
	})
}
