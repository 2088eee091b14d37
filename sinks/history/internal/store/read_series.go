package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/schedule"
	"github.com/jobherald/jobherald/watcher/event"
)

var likeEscaper = strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`)

// searchSeries finds series as "s". It passes over filter.States.
func (s *Store) searchSeries(scope Scope, filter SeriesFilter) (from string, where *conditions) {
	where = within(scope, "s")
	where.equal("s.cluster", filter.Cluster)
	where.equal("s.namespace", filter.Namespace)
	where.equal("s.name", filter.Name)
	if filter.Search != "" {
		where.add("lower(s.namespace || '/' || s.name) LIKE lower(?) ESCAPE '!'", "%"+likeEscaper.Replace(storable(filter.Search))+"%")
	}
	if filter.Name != "" {
		where.add("s.namespace IN (SELECT namespace FROM namespaces)") // so that the index can seek
		return "series s" + s.dialect.useIndex("series_by_name"), where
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
			places = append(places, slices.Index(States(), state))
		}
		where.add("s.state IN "+placeholderList(len(places)), places...)
	}
	if after != nil {
		key := strings.Split(after.text, "\x00")
		where.add("(s.state, s.namespace, s.name, s.cluster) > (?, ?, ?, ?)", after.first, key[0], key[1], key[2])
	}
	list, err := readPage(ctx, s, seriesList, page, seriesQuery(from, where, "s.state, s.namespace, s.name, s.cluster", page.limit()+1), where.args, scanSeries)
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
	found, err := read(ctx, s, seriesQuery("series s", where, "s.last_event_at DESC, s.cluster", 1), where.args, scanSeries)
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
func (s *Store) SeriesCounts(ctx context.Context, scope Scope, filter SeriesFilter) (map[State]int, error) {
	from, where := s.searchSeries(scope, filter)
	byPlace, err := countBy[int](ctx, s, "s.state", from, where)
	counts := map[State]int{}
	for place, state := range States() {
		if byPlace[place] > 0 {
			counts[state] = byPlace[place]
		}
	}
	return counts, err
}

func seriesQuery(from string, where *conditions, order string, limit int) string {
	return fmt.Sprintf(`SELECT %s, s.state, coalesce((SELECT time_zone FROM clusters WHERE name = s.cluster), ''),
		(SELECT body FROM events WHERE seq = s.trouble_seq) FROM %s%s ORDER BY %s LIMIT %d`, seriesColumns, from, where, order, limit)
}

func scanSeries(rows *sql.Rows) (found placed[Series], err error) {
	var clusterZone string
	var eventBody sql.RawBytes
	row, err := scanSeriesRow(rows, &found.first, &clusterZone, &eventBody)
	if err != nil {
		return found, err
	}
	found.item, found.text, found.size = row.sumUp(clusterZone, time.Now()), row.Namespace+"\x00"+row.Name+"\x00"+row.Cluster, len(eventBody)
	if len(eventBody) > 0 {
		err = json.Unmarshal(eventBody, &found.item.SummaryEvent)
	}
	return found, err
}

func (s *seriesRow) sumUp(clusterZone string, now time.Time) Series {
	state, why, since := s.state()
	series := Series{
		SeriesKey: s.SeriesKey, Kind: s.Kind, State: state, Since: timeOf(since), Summary: why.Summary, SummaryUID: why.UID,
		Streak: s.Streak, Running: s.Running, LastSuccessAt: timeOf(s.LastSuccessAt), LastEventAt: timeOf(s.lastEventAt),
		Schedule: s.CronJob.Schedule, TimeZone: s.CronJob.TimeZone, NextRunAt: s.CronJob.nextRun(clusterZone, now), Latest: s.latest,
	}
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

func (c *cronJobFacts) nextRun(clusterZone string, now time.Time) time.Time {
	times, err := schedule.Parse(c.Schedule, cmp.Or(c.TimeZone, clusterZone))
	switch last := timeOf(c.ScheduledAt); {
	case err != nil, c.SuspendedAt > 0, c.DeletedAt > 0:
		return time.Time{}
	case !times.IsInterval():
		return times.Next(now, now)
	case last.IsZero():
		return time.Time{}
	default:
		return times.Next(last, now)
	}
}
