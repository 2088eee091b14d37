package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// pruneStep is the most runs, or rows of another kind, that one transaction deletes.
	pruneStep = 200
	// abandonedAfter is the least silence after which a run without a verdict, or another cluster, is given up.
	abandonedAfter = 90 * 24 * time.Hour
	// retiredAfter is the silence after which an install's statuses are given up, if another reports for its cluster.
	retiredAfter = 24 * time.Hour
)

// Prune takes one small step in deleting what ended over keep ago, and reports whether there may be more.
// It leaves another cluster alone until that is abandoned, since it may only be down, and have a longer keep of its own.
func (s *Store) Prune(ctx context.Context, cluster string, keep time.Duration, now time.Time) (more bool, err error) {
	p := pruning{cutoff: now.Add(-keep).Unix(), abandonedCutoff: now.Add(-max(keep, abandonedAfter)).Unix(), now: now.Unix()}
	clusters, err := read(ctx, s, "SELECT name FROM clusters WHERE name = ? OR seen_at < ?", values{storable(cluster), p.abandonedCutoff}, scanOne[string])
	for _, name := range clusters {
		if more || err != nil {
			break
		}
		err = s.transact(ctx, func(tx session, _ int64) (err error) {
			p.session, p.cluster, p.isAbandoned = tx, name, name != storable(cluster)
			more, err = p.step(ctx)
			return err
		})
	}
	return more, err
}

type pruning struct {
	session
	cluster                      string
	isAbandoned                  bool
	cutoff, abandonedCutoff, now int64
}

// step does the first kind of work that there is. The order keeps a row for as long as another refers to it.
func (p pruning) step(ctx context.Context) (more bool, err error) {
	if _, err := p.exec(ctx, "UPDATE clusters SET records_from = ? WHERE name = ? AND records_from < ?", p.cutoff, p.cluster, p.cutoff); err != nil {
		return false, err
	}
	for _, work := range []func(context.Context) (int64, error){p.unlist, p.retiredInstalls, p.endedRuns, p.abandonedRuns, p.eventsOfNoRun, p.deliveries, p.series} {
		if rows, err := work(ctx); err != nil || rows > 0 {
			return err == nil, err
		}
	}
	_, err = p.exec(ctx, `DELETE FROM namespaces WHERE cluster = ? AND NOT EXISTS
		(SELECT 1 FROM series s WHERE s.namespace = namespaces.namespace AND s.cluster = namespaces.cluster)`, p.cluster)
	if err == nil {
		_, err = p.exec(ctx, "DELETE FROM clusters WHERE name = ? AND seen_at < ? AND name NOT IN (SELECT cluster FROM namespaces)", p.cluster, p.cutoff)
	}
	return false, err
}

func (p pruning) unlist(ctx context.Context) (int64, error) {
	return p.exec(ctx, fmt.Sprintf(`UPDATE series SET is_listed = FALSE, unlist_at = 0 WHERE (namespace, name, cluster, kind) IN
		(SELECT namespace, name, cluster, kind FROM series WHERE unlist_at > 0 AND unlist_at <= ? LIMIT %d)`, pruneStep), p.now)
}

// retiredInstalls forgets the statuses that nobody will write again. Should such an install come back, it finds its row gone, and writes them all.
func (p pruning) retiredInstalls(ctx context.Context) (int64, error) {
	const retired = " FROM installs WHERE cluster = ? AND reported_at_ms < ? AND (? OR EXISTS (SELECT 1 FROM installs WHERE cluster = ? AND reported_at_ms >= ?))"
	cutoff := time.Unix(p.now, 0).Add(-retiredAfter).UnixMilli()
	args := values{p.cluster, cutoff, p.isAbandoned, p.cluster, time.Unix(p.now, 0).Add(-SilentAfter).UnixMilli()}
	where := &conditions{}
	where.add("s.is_known AND s.cluster = ?", p.cluster)
	if !p.isAbandoned {
		where.add("s.install IN (SELECT name"+retired+")", args...)
	}
	rows, err := loadSeriesFrom(ctx, p.session, fmt.Sprintf("series s%s%s LIMIT %d", p.useIndex("series_by_install"), where, pruneStep), where.args)
	if err != nil {
		return 0, err
	}
	if len(rows) == 0 {
		return p.exec(ctx, "DELETE"+retired, args...)
	}
	for _, row := range rows {
		row.status, row.install, row.rival = event.Status{Forgotten: true}, "", ""
	}
	return int64(len(rows)), saveSeries(ctx, p.session, rows)
}

func (p pruning) endedRuns(ctx context.Context) (int64, error) {
	return p.runs(ctx, "ended_at < ?", p.cutoff)
}

// abandonedRuns are those whose verdict will not come, as when their cluster is no longer watched.
func (p pruning) abandonedRuns(ctx context.Context) (int64, error) {
	return p.runs(ctx, fmt.Sprintf(`ended_at = %d AND updated_at < ? AND NOT EXISTS (SELECT 1 FROM series s%s
		WHERE s.namespace = runs.namespace AND s.name = runs.series AND s.cluster = runs.cluster AND s.kind = runs.kind AND s.is_known)`, never, p.useIndex("series_by_key")), p.abandonedCutoff)
}

func (p pruning) runs(ctx context.Context, condition string, cutoff int64) (int64, error) {
	query := fmt.Sprintf("SELECT %s FROM runs WHERE cluster = ? AND %s ORDER BY ended_at LIMIT %d", runColumns, condition, pruneStep)
	runs, err := collect(ctx, p.session, query, values{p.cluster, cutoff}, scanRunRow)
	if err != nil || len(runs) == 0 {
		return 0, err
	}
	var ids, uids values
	keys := map[SeriesKey]bool{}
	for _, run := range runs {
		ids, uids, keys[run.SeriesKey] = append(ids, run.id), append(uids, run.uid), true
	}
	series, err := loadSeries(ctx, p.session, keys)
	if err != nil {
		return 0, err
	}
	changed := map[SeriesKey]*seriesRow{}
	for _, run := range runs {
		if s := series[run.SeriesKey]; s != nil && s.dropRun(run) {
			changed[run.SeriesKey] = s
		}
	}
	if err := saveSeries(ctx, p.session, changed); err != nil {
		return 0, err
	}
	list := placeholderList(len(runs))
	_, err = p.exec(ctx, "DELETE FROM events"+p.useIndex("events_by_uid")+" WHERE uid IN "+list+" AND cluster = ?", append(uids, p.cluster)...)
	if err != nil {
		return 0, err
	}
	return p.deleteOwners(ctx, "runs", "id", ids)
}

func (p pruning) eventsOfNoRun(ctx context.Context) (int64, error) {
	where := &conditions{}
	where.add("cluster = ? AND at < ? AND outcome = ''", p.cluster, p.cutoff)
	query := fmt.Sprintf("SELECT seq FROM events%s%s LIMIT %d", p.useIndex("events_by_cluster"), where, pruneStep)
	seqs, err := collect(ctx, p.session, query, where.args, scanOne[any])
	if err != nil || len(seqs) == 0 {
		return 0, err
	}
	return p.deleteOwners(ctx, "events", "seq", seqs)
}

// deleteOwners deletes rows with their labels.
func (p pruning) deleteOwners(ctx context.Context, table, column string, ids values) (int64, error) {
	if _, err := p.exec(ctx, "DELETE FROM labels WHERE owner IN "+placeholderList(len(ids)), ids...); err != nil {
		return 0, err
	}
	return p.exec(ctx, "DELETE FROM "+table+" WHERE "+column+" IN "+placeholderList(len(ids)), ids...)
}

// deliveries go by their own age, since the history may never have had their event.
func (p pruning) deliveries(ctx context.Context) (int64, error) {
	return p.exec(ctx, fmt.Sprintf(`DELETE FROM deliveries WHERE (uid, event_id, cluster, sink) IN
		(SELECT uid, event_id, cluster, sink FROM deliveries d WHERE cluster = ? AND at_ms < ? AND NOT EXISTS
			(SELECT 1 FROM events e WHERE e.uid = d.uid AND e.id = d.event_id AND e.cluster = d.cluster) ORDER BY at_ms LIMIT %d)`, pruneStep),
		p.cluster, p.cutoff*1000)
}

func (p pruning) series(ctx context.Context) (int64, error) {
	return p.exec(ctx, fmt.Sprintf(`DELETE FROM series WHERE (namespace, name, cluster, kind) IN
		(SELECT namespace, name, cluster, kind FROM series WHERE cluster = ? AND keep_from < ? LIMIT %d)`, pruneStep), p.cluster, p.cutoff)
}
