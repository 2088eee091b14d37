package api

import (
	"context"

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

func (s *server) listAlerts(ctx context.Context, input *seriesListInput) (alertList, error) {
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
		noticed, err := s.noticesOf(ctx, scope, filter.Cluster)
		return alertList{alerts, string(list.Next), noticed}, err
	})
}
