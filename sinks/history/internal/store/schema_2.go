package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const schema2File = "0002_statuses.sql"

// states1 are those of schema 1, in the order by which it stored them.
var states1 = []event.State{
	event.StateFailing, event.StateStuck, event.StateStale, event.StateMissed, event.StateFlapping,
	event.StateRunning, event.StateSuspended, event.StateOK, event.StateUnknown, event.StateDeleted,
}

// series1 is a row of series in schema 1, which had no kind in its key, and worked out its state from events.
type series1 struct {
	SeriesKey
	state       event.State
	lastEventAt int64
	latest      string
	trouble     *event.Event
	facts       struct {
		Kind                        event.SeriesKind
		Runs, Running, Streak       int
		LastSuccessAt, FailingSince int64
		Failure                     trouble1
		Stuck                       []trouble1
		CronJob                     struct {
			UID, Name, Schedule, TimeZone string
			Missed, Stale                 trouble1
			SuspendedAt, DeletedAt        int64
		}
	}
}

type trouble1 struct {
	At      int64
	Summary string
}

// moveAllSeries1 gives each series the status that schema 1 showed, which stands until its cluster's leader writes one.
func moveAllSeries1(ctx context.Context, tx session) error {
	tables, err := collect(ctx, tx, tx.tablesQuery(), nil, scanOne[string])
	if !slices.Contains(tables, "series_1") {
		return err
	}
	query := fmt.Sprintf(`SELECT cluster, namespace, name, state, last_event_at, facts, latest, (SELECT body FROM events WHERE seq = trouble_seq)
		FROM series_1 WHERE (namespace, name, cluster) > (?, ?, ?) ORDER BY namespace, name, cluster LIMIT %d`, maxBatch)
	for after := (SeriesKey{}); err == nil; {
		var old []*series1
		if old, err = collect(ctx, tx, query, values{after.Namespace, after.Name, after.Cluster}, scanSeries1); err != nil {
			return err
		}
		if len(old) == 0 {
			_, err = tx.exec(ctx, "DROP TABLE series_1")
			return err
		}
		after, err = old[len(old)-1].SeriesKey, moveSeries1(ctx, tx, old)
	}
	return err
}

func scanSeries1(rows *sql.Rows) (*series1, error) {
	s := &series1{}
	var place int
	var facts, trouble []byte
	err := rows.Scan(&s.Cluster, &s.Namespace, &s.Name, &place, &s.lastEventAt, &facts, &s.latest, &trouble)
	if err == nil {
		s.state, err = states1[place], json.Unmarshal(facts, &s.facts)
	}
	if err == nil && len(trouble) > 0 {
		err = json.Unmarshal(trouble, &s.trouble)
	}
	return s, err
}

func moveSeries1(ctx context.Context, tx session, old []*series1) error {
	var names values
	for _, s := range old {
		names = append(names, s.Namespace, s.Name, s.Cluster)
	}
	// Each row is the latest run of one kind.
	lastRuns, err := collect(ctx, tx, "SELECT "+runColumns+" FROM runs WHERE id IN (SELECT max(r.id) FROM (VALUES "+repeated("(?, ?, ?)", len(old))+") k"+
		" CROSS JOIN runs r"+tx.useIndex("runs_by_series")+" WHERE r.namespace = k.column1 AND r.series = k.column2 AND r.cluster = k.column3"+
		" GROUP BY r.cluster, r.namespace, r.series, r.kind)", names, scanRunRow)
	if err != nil {
		return err
	}
	byName := map[SeriesKey][]*runRow{}
	for _, run := range lastRuns {
		key := SeriesKey{Cluster: run.Cluster, Namespace: run.Namespace, Name: run.Name}
		byName[key] = append(byName[key], run)
	}
	rows := map[SeriesKey]*seriesRow{}
	for _, s := range old {
		split, err := s.split(ctx, tx, byName[s.SeriesKey])
		if err != nil {
			return err
		}
		for _, row := range split {
			rows[row.SeriesKey] = row
		}
	}
	return saveSeries(ctx, tx, rows)
}

// split makes a row for each kind that had the name. The old state goes to the kind that it was about.
func (s *series1) split(ctx context.Context, tx session, lastRuns []*runRow) (rows []*seriesRow, err error) {
	rowOf := func(kind event.SeriesKind) *seriesRow {
		if i := slices.IndexFunc(rows, func(row *seriesRow) bool { return row.Kind == kind }); i >= 0 {
			return rows[i]
		}
		rows = append(rows, newSeriesRow(SeriesKey{s.Cluster, s.Namespace, s.Name, kind}))
		return rows[len(rows)-1]
	}
	main := rowOf(s.kindOfState())
	for _, run := range lastRuns {
		rowOf(run.Kind).runChanged(run)
	}
	main.lastEventAt = s.lastEventAt
	if len(rows) == 1 {
		main.past.LastSuccessAt = s.facts.LastSuccessAt
		main.latest, err = decodeMarks(main.SeriesKey, s.latest)
	} else {
		for _, row := range rows {
			err = cmp.Or(err, readPast(ctx, tx, row))
		}
	}
	main.setStatus(s.statusOf(main))
	return rows, err
}

func (s *series1) kindOfState() event.SeriesKind {
	switch {
	case s.trouble != nil && s.trouble.Data.Series != nil:
		return s.trouble.Data.Series.Kind
	case s.facts.Kind == event.SeriesJob && s.facts.CronJob.Name == s.Name:
		return event.SeriesCronJob
	}
	return cmp.Or(s.facts.Kind, event.SeriesJob)
}

// readPast is for a series that shared its row, and so has only its runs to go by.
func readPast(ctx context.Context, tx session, row *seriesRow) error {
	from := " FROM runs" + tx.useIndex("runs_by_series") + " WHERE cluster = ? AND namespace = ? AND series = ? AND kind = ?"
	key := values{row.Cluster, row.Namespace, row.Name, string(row.Kind)}
	runs, err := collect(ctx, tx, fmt.Sprint("SELECT ", runColumns, from, " ORDER BY created_at DESC LIMIT ", LatestRuns), key, scanRunRow)
	if err != nil {
		return err
	}
	for _, run := range runs {
		row.runChanged(run)
		row.lastEventAt = max(row.lastEventAt, run.updatedAt)
	}
	successes, err := collect(ctx, tx, "SELECT coalesce(max(ended_at), 0)"+from+" AND outcome = 'succeeded'", key, scanOne[int64])
	row.past.LastSuccessAt = cmp.Or(successes...)
	return err
}

func (s *series1) statusOf(row *seriesRow) *event.Status {
	f, cronJob := &s.facts, &s.facts.CronJob
	status := &event.Status{
		State: s.state, Running: f.Running, ConsecutiveFailures: f.Streak, LastSuccessAt: timeOf(row.past.LastSuccessAt), LastRun: row.past.LastRun,
		Recurring: s.state != event.StateDeleted && (row.Kind == event.SeriesCronJob || cronJob.UID != "" || f.Runs > 1),
	}
	if row.Kind != event.SeriesJob {
		status.Schedule, status.TimeZone = cronJob.Schedule, cronJob.TimeZone
	}
	why := f.Failure
	switch s.state {
	case event.StateFailing:
		why.At = f.FailingSince
	case event.StateStuck:
		if why = (trouble1{}); len(f.Stuck) > 0 {
			why = trouble1{f.Stuck[0].At, f.Stuck[len(f.Stuck)-1].Summary}
		}
	case event.StateStale:
		why = cronJob.Stale
	case event.StateMissed:
		why = cronJob.Missed
	case event.StateSuspended:
		status.Since = timeOf(cronJob.SuspendedAt)
	case event.StateOK:
		status.State = event.AtRest(status.LastSuccessAt)
	}
	if s.state.IsTrouble() {
		status.Since, status.Trouble = timeOf(cmp.Or(why.At, s.lastEventAt)), s.trouble
		status.Alert = &event.Alert{
			ID: row.inCluster().String(), Cluster: s.Cluster, Namespace: s.Namespace, Series: event.AlertSeries{Kind: row.Kind, Name: s.Name},
			State: s.state, Summary: why.Summary, Since: status.Since,
		}
	}
	// Schema 1 stopped listing a lone Job that had failed long ago, and a status in trouble is always listed.
	status.Forgotten = !status.Recurring && f.Running == 0 && s.state != event.StateDeleted && s.lastEventAt+loneJobListed < time.Now().Unix()
	row.past.IsDeleted = cronJob.DeletedAt > 0 && row.Kind == event.SeriesCronJob
	return status
}
