package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// loneJobListed is how long work that ran once, or that the watcher has forgotten, is listed. Such names can outnumber all other series.
	loneJobListed = int64(3 * 24 * time.Hour / time.Second)

	seriesChanges = "states, sort_key, alert_id, is_one_off, is_known, is_listed, unlist_at, keep_from, active_at, last_event_at, install, rival, shared_at_ms, status, past, latest"
	seriesColumns = "s.cluster, s.namespace, s.name, s.kind, s.last_event_at, s.install, s.rival, s.shared_at_ms, s.status, s.past, s.latest"
)

func (s *seriesRow) values(now int64) (values, error) {
	present, activeAt := &Series{Status: s.present(), Latest: s.latest}, s.activeAt()
	alertID, isOneOff := storable(cmp.Or(present.Alert, &event.Alert{}).ID), present.State.IsTrouble() && !present.Recurring
	isListed, unlistAt, keepFrom := true, int64(0), int64(never)
	if staysInSight := present.Recurring || present.State.IsTrouble() || present.Running+present.Queued > 0; !staysInSight {
		isListed, keepFrom = activeAt+loneJobListed > now, activeAt
		if isListed {
			unlistAt = activeAt + loneJobListed
		}
	}
	status, statusErr := json.Marshal(s.status)
	past, pastErr := json.Marshal(s.past)
	return values{
		s.Cluster, s.Namespace, s.Name, string(s.Kind), bitsOf(present.AllStates()), present.sortKey(), alertID, isOneOff,
		!s.status.Forgotten, isListed, unlistAt, keepFrom, activeAt, s.lastEventAt,
		s.install, s.rival, s.sharedAt, string(status), string(past), encodeMarks(s.latest),
	}, cmp.Or(statusErr, pastErr)
}

// scanSeriesRow takes seriesColumns, and returns the bytes of the status too.
func scanSeriesRow(rows *sql.Rows) (s *seriesRow, size int, err error) {
	s = &seriesRow{}
	var status, past sql.RawBytes
	var latest string
	err = rows.Scan(&s.Cluster, &s.Namespace, &s.Name, &s.Kind, &s.lastEventAt, &s.install, &s.rival, &s.sharedAt, &status, &past, &latest)
	if err == nil {
		err = cmp.Or(json.Unmarshal(status, &s.status), json.Unmarshal(past, &s.past))
	}
	if err == nil {
		s.latest, err = decodeMarks(s.SeriesKey, latest)
	}
	return s, len(status), err
}

// encodeMarks does not use JSON, which would take most of the time of a write or a list. The second word says whether the run is stuck, or else its pace.
func encodeMarks(marks []RunMark) string {
	var text []byte
	for _, m := range marks {
		text = append(append(append(text, m.Outcome...), ' '), cmp.Or(string(m.Pace), strconv.FormatBool(m.IsStuck))...)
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
		m := RunMark{SeriesKey: key, Outcome: event.Outcome(next())}
		if word := next(); word == "true" {
			m.IsStuck = true
		} else if word != "false" {
			m.Pace = event.Anomaly(word)
		}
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

func loadSeries(ctx context.Context, tx session, keys map[SeriesKey]bool) (map[SeriesKey]*seriesRow, error) {
	if len(keys) == 0 {
		return map[SeriesKey]*seriesRow{}, nil
	}
	var args values
	for key := range keys {
		args = append(args, key.Namespace, key.Name, key.Cluster, string(key.Kind))
	}
	return loadSeriesFrom(ctx, tx, "(VALUES "+repeated("(?, ?, ?, ?)", len(keys))+") k CROSS JOIN series s"+tx.useIndex("series_by_key")+
		" WHERE s.namespace = k.column1 AND s.name = k.column2 AND s.cluster = k.column3 AND s.kind = k.column4", args)
}

// loadSeriesFrom takes all of a query that follows FROM.
func loadSeriesFrom(ctx context.Context, tx session, from string, args values) (map[SeriesKey]*seriesRow, error) {
	rows, err := collect(ctx, tx, "SELECT "+seriesColumns+" FROM "+from, args, func(rows *sql.Rows) (*seriesRow, error) {
		row, _, err := scanSeriesRow(rows)
		return row, err
	})
	loaded := map[SeriesKey]*seriesRow{}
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
	return tx.insert(ctx, "series (cluster, namespace, name, kind, "+seriesChanges+")", replacing("namespace, name, cluster, kind", seriesChanges), rows)
}
