package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

var likeEscaper = strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`)

// searchSeries finds series as "s". It passes over filter.States.
func (s *Store) searchSeries(scope Scope, filter SeriesFilter) (from string, where *conditions) {
	where = within(scope, "s")
	where.equal("s.cluster", filter.Cluster)
	where.equal("s.namespace", filter.Namespace)
	where.equal("s.name", filter.Name)
	where.equal("s.kind", string(filter.Kind))
	if filter.Search != "" {
		where.add("lower(s.namespace || '/' || s.name) LIKE lower(?) ESCAPE '!'", "%"+likeEscaper.Replace(storable(filter.Search))+"%")
	}
	if filter.Name != "" {
		where.add("s.namespace IN (SELECT namespace FROM namespaces)") // so that the index can seek
		return "series s" + s.dialect.useIndex("series_by_key"), where
	}
	where.add("s.is_listed")
	return "series s" + s.dialect.useIndex("series_by_state"), where
}

// SeriesList is a method of [Reader].
func (s *Store) SeriesList(ctx context.Context, scope Scope, filter SeriesFilter, page Page) (List[Series], error) {
	after, err := s.positionOf(ctx, seriesList, page.Cursor)
	if err != nil {
		return List[Series]{}, err
	}
	from, where := s.searchSeries(scope, filter)
	if len(filter.States) > 0 {
		var places values
		for _, state := range filter.States {
			places = append(places, placeOf(state))
		}
		where.add("s.state IN "+placeholderList(len(places)), places...)
	}
	if after != nil {
		key := strings.Split(after.text, "\x00")
		where.add("(s.state, s.namespace, s.name, s.cluster, s.kind) > (?, ?, ?, ?, ?)", after.first, key[0], key[1], key[2], key[3])
	}
	list, err := readPage(ctx, s, seriesList, page, seriesQuery(from, where, "s.state, s.namespace, s.name, s.cluster, s.kind", page.limit()+1), where.args, scanSeries)
	if err := cmp.Or(err, s.restrictSeries(ctx, scope, list.Items)); err != nil {
		return List[Series]{}, err
	}
	return list, nil
}

// Series is a method of [Reader].
func (s *Store) Series(ctx context.Context, scope Scope, key SeriesKey) (Series, error) {
	where := within(scope, "s")
	where.equal("s.cluster", key.Cluster)
	where.add("s.namespace = ? AND s.name = ?", storable(key.Namespace), storable(key.Name))
	where.equal("s.kind", string(key.Kind))
	order := fmt.Sprintf("CASE WHEN s.state < %[1]d THEN s.state ELSE %[1]d END, s.active_at DESC, s.cluster, s.kind", placeOf(event.StateRunning))
	found, err := read(ctx, s, seriesQuery("series s"+s.dialect.useIndex("series_by_key"), where, order, 1), where.args, scanSeries)
	if err != nil || len(found) == 0 {
		return Series{}, cmp.Or(err, ErrNotFound)
	}
	one := []Series{found[0].item}
	if err := s.restrictSeries(ctx, scope, one); err != nil {
		return Series{}, err
	}
	return one[0], nil
}

// SeriesCounts is a method of [Reader].
func (s *Store) SeriesCounts(ctx context.Context, scope Scope, filter SeriesFilter) (map[event.State]int, error) {
	from, where := s.searchSeries(scope, filter)
	byPlace, err := countBy[int](ctx, s, "s.state", from, where)
	counts := map[event.State]int{}
	for place, state := range event.States() {
		if byPlace[place] > 0 {
			counts[state] = byPlace[place]
		}
	}
	return counts, err
}

func seriesQuery(from string, where *conditions, order string, limit int) string {
	return fmt.Sprintf("SELECT %s FROM %s%s ORDER BY %s LIMIT %d", seriesColumns, from, where, order, limit)
}

func scanSeries(rows *sql.Rows) (found placed[Series], err error) {
	row, size, err := scanSeriesRow(rows)
	if err != nil {
		return found, err
	}
	found.item, found.size = row.sumUp(), size
	found.first, found.text = int64(placeOf(found.item.State)), strings.Join([]string{row.Namespace, row.Name, row.Cluster, string(row.Kind)}, "\x00")
	return found, nil
}

func (s *seriesRow) sumUp() Series {
	series := Series{Status: s.present(), LastEventAt: timeOf(s.lastEventAt), Latest: s.latest}
	var durations []time.Duration
	for _, run := range s.latest {
		switch run.Outcome {
		case event.OutcomeSucceeded:
			durations = append(durations, run.Duration())
		case event.OutcomeFailed, event.OutcomeUnknown:
			series.Failed++
		}
	}
	slices.Sort(durations)
	series.Succeeded = len(durations)
	series.P5Duration, series.MedianDuration, series.P95Duration = percentile(durations, 5), percentile(durations, 50), percentile(durations, 95)
	return series
}

// percentile goes by the nearest rank.
func percentile(sorted []time.Duration, percent int) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[(len(sorted)*percent+99)/100-1]
}
