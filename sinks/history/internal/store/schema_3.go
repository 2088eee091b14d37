package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jobherald/jobherald/watcher/event"
)

const schema3File = "0003_alerts.sql"

// rewriteSeries fills the columns that follow from each status.
func rewriteSeries(ctx context.Context, tx session) error {
	const key = "s.namespace, s.name, s.cluster, s.kind"
	from := fmt.Sprintf("series s WHERE (%[1]s) > (?, ?, ?, ?) ORDER BY %[1]s LIMIT %[2]d", key, maxBatch)
	for last := (SeriesKey{}); ; {
		rows, err := loadSeriesFrom(ctx, tx, from, values{last.Namespace, last.Name, last.Cluster, string(last.Kind)})
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			row.completeForSchema3()
		}
		if err := saveSeries(ctx, tx, rows); err != nil {
			return err
		}
		last = slices.MaxFunc(slices.Collect(maps.Keys(rows)), SeriesKey.Compare)
	}
}

// completeForSchema3 works out what earlier schemas did not keep: the pace of each success, and the list of silences.
func (s *seriesRow) completeForSchema3() {
	for i, mark := range s.latest {
		if mark.Outcome == event.OutcomeSucceeded {
			s.latest[i].Pace = paceOf(&event.Data{}, mark.Duration(), UsualBefore(mark, s.latest))
		}
	}
	if alert := s.status.Alert; alert != nil && alert.Silenced != nil {
		s.status.Silences = []event.Silence{{Mark: *alert.Silenced}}
	}
}
