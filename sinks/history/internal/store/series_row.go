package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// loneJobListed is how long a Job that ran once under its name is listed. Such names can outnumber all other series.
	loneJobListed = int64(3 * 24 * time.Hour / time.Second)
	// cronJobKept is added to keep for a CronJob that exists, so that a yearly or a suspended one stays in sight.
	cronJobKept = int64(400 * 24 * time.Hour / time.Second)

	seriesChanges = "state, is_listed, unlist_at, keep_from, last_event_at, trouble_seq, facts, latest"
	seriesColumns = "s.cluster, s.namespace, s.name, s.last_event_at, s.facts, s.latest"
)

func (s *seriesRow) values(now int64) (values, error) {
	state, why, _ := s.state()
	var unlistAt int64
	isLoneJob := s.Kind == event.SeriesJob && s.Runs <= 1
	if isLoneJob && s.Running == 0 {
		unlistAt = s.lastEventAt + loneJobListed
	}
	isListed := unlistAt == 0 || unlistAt > now
	if !isListed {
		unlistAt = 0
	}
	keepFrom := s.lastEventAt
	switch {
	case s.Running > 0:
		keepFrom = never
	case s.CronJob.UID != "" && s.CronJob.DeletedAt == 0:
		keepFrom += cronJobKept
	}
	facts, err := json.Marshal(s.facts)
	return values{
		s.Cluster, s.Namespace, s.Name, slices.Index(States(), state), isListed, unlistAt, keepFrom, s.lastEventAt, why.Seq, string(facts), encodeMarks(s.latest),
	}, err
}

// scanSeriesRow takes seriesColumns, and then the extra ones.
func scanSeriesRow(rows *sql.Rows, extra ...any) (*seriesRow, error) {
	s := &seriesRow{}
	var facts sql.RawBytes
	var latest string
	err := rows.Scan(append([]any{&s.Cluster, &s.Namespace, &s.Name, &s.lastEventAt, &facts, &latest}, extra...)...)
	if err == nil {
		err = json.Unmarshal(facts, &s.facts)
	}
	if err == nil {
		s.latest, err = decodeMarks(s.SeriesKey, latest)
	}
	return s, err
}

// encodeMarks does not use JSON, which would take most of the time of a write or a list.
func encodeMarks(marks []RunMark) string {
	var text []byte
	for _, m := range marks {
		text = strconv.AppendBool(append(append(text, m.Outcome...), ' '), m.IsStuck)
		for _, at := range [...]time.Time{m.CreatedAt, m.StartedAt, m.EndedAt} {
			text = strconv.AppendInt(append(text, ' '), seconds(at), 10)
		}
		text = append(append(append(text, ' '), strings.ReplaceAll(m.UID, "\n", " ")...), '\n')
	}
	return string(text)
}

func decodeMarks(key SeriesKey, text string) ([]RunMark, error) {
	marks := make([]RunMark, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		next := func() (field string) {
			field, line, _ = strings.Cut(line, " ")
			return field
		}
		m := RunMark{SeriesKey: key, Outcome: event.Outcome(next()), IsStuck: next() == "true"}
		var times [3]int64
		for i := range times {
			var err error
			times[i], err = strconv.ParseInt(next(), 10, 64)
			if err != nil {
				return nil, fmt.Errorf("a series's latest runs are damaged: %w", err)
			}
		}
		m.CreatedAt, m.StartedAt, m.EndedAt, m.UID = timeOf(times[0]), timeOf(times[1]), timeOf(times[2]), strings.TrimSuffix(line, "\n")
		marks = append(marks, m)
	}
	return marks, nil
}

func loadSeries(ctx context.Context, tx session, keys []SeriesKey) (map[SeriesKey]*seriesRow, error) {
	loaded := map[SeriesKey]*seriesRow{}
	if len(keys) == 0 {
		return loaded, nil
	}
	var args values
	for _, key := range keys {
		args = append(args, key.Namespace, key.Name, key.Cluster)
	}
	query := "SELECT " + seriesColumns + " FROM (VALUES " + repeated("(?, ?, ?)", len(keys)) + ") k" +
		" CROSS JOIN series s WHERE s.namespace = k.column1 AND s.name = k.column2 AND s.cluster = k.column3"
	rows, err := collect(ctx, tx, query, args, func(rows *sql.Rows) (*seriesRow, error) { return scanSeriesRow(rows) })
	for _, row := range rows {
		loaded[row.SeriesKey] = row
	}
	return loaded, err
}

func saveSeries(ctx context.Context, tx session, all map[SeriesKey]*seriesRow) error {
	var rows []values
	for _, s := range all {
		row, err := s.values(time.Now().Unix())
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	return tx.insert(ctx, "series (cluster, namespace, name, "+seriesChanges+")", replacing("namespace, name, cluster", seriesChanges), rows)
}
