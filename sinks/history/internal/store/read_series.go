package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/watcher/event"
)

const seriesOrder = "s.sort_key, s.namespace, s.name, s.cluster, s.kind"

// namedOneOffs is how many of a namespace's one-off alerts are read.
const namedOneOffs = 4

var likeEscaper = strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`)

// seriesConditions are about series as "s". They pass over filter.States and filter.NoOneOffs.
func seriesConditions(scope Scope, filter SeriesFilter) *conditions {
	where := within(scope, "s")
	where.equal("s.cluster", filter.Cluster)
	where.equal("s.namespace", filter.Namespace)
	where.equal("s.name", filter.Name)
	where.equal("s.kind", string(filter.Kind))
	if filter.Search != "" {
		where.add("lower(s.namespace || '/' || s.name) LIKE lower(?) ESCAPE '!'", "%"+likeEscaper.Replace(storable(filter.Search))+"%")
	}
	return where
}

// inStates adds nothing for an empty list.
func (c *conditions) inStates(states []event.State) {
	if len(states) > 0 {
		c.add("(s.states & ?) <> 0", bitsOf(states))
	}
}

func (s *Store) searchSeries(scope Scope, filter SeriesFilter) (from string, where *conditions) {
	where = seriesConditions(scope, filter)
	if filter.Name != "" {
		where.add("s.namespace IN (SELECT namespace FROM namespaces)") // so that the index can seek
		return "series s" + s.dialect.useIndex("series_by_key"), where
	}
	where.add("s.is_listed")
	return "series s" + s.dialect.useIndex("series_in_order"), where
}

// SeriesList is a method of [Reader].
func (s *Store) SeriesList(ctx context.Context, scope Scope, filter SeriesFilter, page Page) (List[Series], error) {
	after, err := s.positionOf(ctx, seriesList, page.Cursor)
	if err != nil {
		return List[Series]{}, err
	}
	from, where := s.searchSeries(scope, filter)
	where.inStates(filter.States)
	if filter.NoOneOffs {
		where.add("NOT s.is_one_off")
	}
	if after != nil {
		key := strings.Split(after.text, "\x00")
		where.add("("+seriesOrder+") > (?, ?, ?, ?, ?)", after.first, key[0], key[1], key[2], key[3])
	}
	list, err := readPage(ctx, s, seriesList, page, seriesQuery(from, where, seriesOrder, page.limit()+1), where.args, scanSeries)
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
	order := fmt.Sprintf("CASE WHEN s.sort_key < %[1]d THEN s.sort_key ELSE %[1]d END, s.active_at DESC, s.cluster, s.kind", groupWithoutAlert*groupSize)
	return firstSeries(s.readSeries(ctx, scope, "series_by_key", where, order, 1))
}

// SeriesOfAlert is a method of [Reader].
func (s *Store) SeriesOfAlert(ctx context.Context, scope Scope, id, preferredCluster string) (Series, error) {
	where := within(scope, "s")
	where.add("s.alert_id <> '' AND s.alert_id = ?", storable(id))
	where.args = append(where.args, storable(preferredCluster))
	return firstSeries(s.readSeries(ctx, scope, "series_by_alert", where, "s.cluster <> ?, s.cluster", 1))
}

func firstSeries(found []Series, err error) (Series, error) {
	if err != nil || len(found) == 0 {
		return Series{}, cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

func (s *Store) readSeries(ctx context.Context, scope Scope, index string, where *conditions, order string, limit int) ([]Series, error) {
	found, err := read(ctx, s, seriesQuery("series s"+s.dialect.useIndex(index), where, order, limit), where.args, func(rows *sql.Rows) (Series, error) {
		found, err := scanSeries(rows)
		return found.item, err
	})
	if err := cmp.Or(err, s.restrictSeries(ctx, scope, found)); err != nil {
		return nil, err
	}
	return found, nil
}

// SeriesCounts is a method of [Reader].
func (s *Store) SeriesCounts(ctx context.Context, scope Scope, filter SeriesFilter) (SeriesCounts, error) {
	from, where := s.searchSeries(scope, filter)
	counts, wanted := SeriesCounts{ByState: map[event.State]int{}}, bitsOf(filter.States)
	query := fmt.Sprintf("SELECT s.states, s.sort_key / %d, count(*) FROM %s%s GROUP BY 1, 2", groupSize, from, where)
	_, err := read(ctx, s, query, where.args, func(rows *sql.Rows) (none struct{}, err error) {
		var bits, group int64
		var count int
		err = rows.Scan(&bits, &group, &count)
		counts.add(bits, group, count, wanted == 0 || bits&wanted != 0)
		return none, err
	})
	return counts, err
}

func (c *SeriesCounts) add(bits, group int64, count int, isMatching bool) {
	addIf := func(sum *int, holds bool) {
		if isMatching && holds {
			*sum += count
		}
	}
	c.All += count
	if group < groupWithoutAlert {
		c.ByState[AnyTrouble] += count
	}
	for place, state := range event.States() {
		if bits&(1<<place) != 0 {
			c.ByState[state] += count
		}
	}
	addIf(&c.Matching, true)
	addIf(&c.Alerts, group < groupWithoutAlert)
	addIf(&c.Taken, group == groupTakenRecurring || group == groupTakenOneOff)
	addIf(&c.OneOffs, group == groupOneOff || group == groupTakenOneOff)
}

// OneOffs is a method of [Reader].
func (s *Store) OneOffs(ctx context.Context, scope Scope, filter SeriesFilter, limit int) ([]OneOffs, error) {
	oneOffs := func(filter SeriesFilter) *conditions {
		where := seriesConditions(scope, filter)
		where.inStates(filter.States)
		where.add("s.is_one_off")
		return where
	}
	where := oneOffs(filter)
	query := fmt.Sprintf(`SELECT s.namespace, s.cluster, count(*), count(*) FILTER (WHERE s.sort_key >= %d) FROM series s%s%s
		GROUP BY s.namespace, s.cluster ORDER BY min(s.sort_key), s.namespace, s.cluster LIMIT %d`, groupTakenRecurring*groupSize, s.dialect.useIndex("series_one_off"), where, max(limit, 0))
	groups, err := read(ctx, s, query, where.args, func(rows *sql.Rows) (group OneOffs, err error) {
		err = rows.Scan(&group.Name, &group.Cluster, &group.Count, &group.Taken)
		return group, err
	})
	for i := 0; i < len(groups) && err == nil; i++ {
		filter.Cluster, filter.Namespace = groups[i].Cluster, groups[i].Name
		groups[i].First, err = s.readSeries(ctx, scope, "series_one_off", oneOffs(filter), "s.sort_key, s.name, s.kind", namedOneOffs)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(groups, func(group OneOffs) bool { return len(group.First) == 0 }), nil // its alerts have ended in between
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
	found.first, found.text = found.item.sortKey(), strings.Join([]string{row.Namespace, row.Name, row.Cluster, string(row.Kind)}, "\x00")
	return found, nil
}

func (s *seriesRow) sumUp() Series {
	durations := Durations(s.latest)
	series := Series{Status: s.present(), Install: s.install, LastEventAt: timeOf(s.lastEventAt), Latest: s.latest, Succeeded: len(durations)}
	for _, run := range s.latest {
		if run.Outcome == event.OutcomeFailed || run.Outcome == event.OutcomeUnknown {
			series.Failed++
		}
	}
	series.MedianDuration, series.P95Duration = Percentile(durations, 50), Percentile(durations, 95)
	return series
}
