package historydb

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// What Fill makes: series number n is "series-n" in the namespace "team-m", where m is n modulo Namespaces.
// Its Jobs have the labels app=series-n and team=team-m, and those of the origin n modulo Origins.
const (
	Cluster    = "prod"
	Namespaces = 30
	// Span is the time, up to now, over which the runs are spread.
	Span = 89 * 24 * time.Hour
)

// UID is that of Fill's run number i, counted from 1. That run is named "run-i", and is in series i modulo their number.
func UID(i int) string { return fmt.Sprintf("00000000-0000-4000-8000-%d", 100_000_000_000+i) }

// template is a run whose values stand for columns of the query in fromRuns.
func template(origin int, hasFailed bool) Run {
	return Run{
		Namespace: "@namespace@", Series: "@series@", Name: "@name@", UID: "@uid@", Build: "@build@", Origin: origin, HasFailed: hasFailed,
		CreatedAt: time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), FinishedAt: time.Date(2002, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

// fromRuns adds to each run the origin of its series, and a build that changes every week.
func fromRuns(series int) string {
	return fmt.Sprintf(" FROM (SELECT *, (id + 1) / 2 %% %d %% %d AS origin, created_at / 604800 AS build FROM runs) runs", series, Origins)
}

var columnMark = regexp.MustCompile(`@(\w+)@`)

// expressionOf is SQL for a text of the template.
func expressionOf(text string) string {
	return "'" + columnMark.ReplaceAllString(text, "' || $1 || '") + "'"
}

// bodyOf is an SQL expression for a run's start or verdict.
func (db DB) bodyOf(hasFailed bool, index int) string {
	timeOf := `' || to_char(to_timestamp(%s) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') || '`
	if db.SQLite != "" {
		timeOf = `' || strftime('%%Y-%%m-%%dT%%H:%%M:%%SZ', %s, 'unixepoch') || '`
	}
	times := strings.NewReplacer(
		"2001-01-01T00:00:00Z", fmt.Sprintf(timeOf, "created_at"), "2002-01-01T00:00:00Z", fmt.Sprintf(timeOf, "ended_at"),
		"31536000", "' || (ended_at - created_at) || '",
	)
	var cases []string
	for origin := range Origins {
		body, _ := json.Marshal(template(origin, hasFailed).Events()[index])
		cases = append(cases, fmt.Sprintf("WHEN %d THEN %s", origin, times.Replace(expressionOf(string(body)))))
	}
	return "CASE origin " + strings.Join(cases, " ") + " END"
}

// labelRows is a query for the rows of the table labels.
func labelRows(series int) string {
	var selects []string
	for origin := range Origins {
		labels, _ := template(origin, false).metadata()
		for key, value := range labels {
			selects = append(selects, fmt.Sprintf("SELECT id, '%s', %s, created_at%s WHERE origin = %d", key, expressionOf(value), fromRuns(series), origin))
		}
	}
	return strings.Join(selects, " UNION ALL ") + " ORDER BY 1, 2"
}

// Fill makes a new database with bulk SQL. Each run has its start, its verdict and a delivery, and one in 23 has failed.
func Fill(ctx context.Context, db DB, series, runs int) error {
	now := time.Now().UTC().Truncate(time.Second)
	// One event has the sink make the schema.
	if err := Write(ctx, db, Run{Namespace: "team-0", Series: "first", UID: "first", CreatedAt: now}.Events()[:1]); err != nil {
		return err
	}
	indexQuery := "SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema() AND indexname LIKE '%\\_by\\_%'"
	if db.SQLite != "" {
		indexQuery = "SELECT sql FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL"
	}
	indexes, err := Query[string](ctx, db, indexQuery)
	if err != nil {
		return err
	}
	// An index is far quicker to build at the end than to keep up.
	var statements []string
	for _, definition := range indexes {
		_, rest, _ := strings.Cut(definition, "INDEX ")
		statements = append(statements, "DROP INDEX "+strings.Fields(rest)[0])
	}
	statements = append(append(statements, db.rows(series, runs, now)...), indexes...)
	if db.SQLite == "" {
		statements = append(statements, "VACUUM ANALYZE", "CHECKPOINT") // as the server would have by now
	} else {
		statements = append(append([]string{"PRAGMA journal_mode = OFF"}, statements...), "PRAGMA journal_mode = WAL")
	}
	err = db.with(func(pool *sql.DB) error {
		for _, statement := range statements {
			if _, err := pool.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("%.60s: %w", statement, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return Report(ctx, db, Cluster, time.Now())
}

func (db DB) rows(series, runs int, now time.Time) []string {
	const longest = 600
	return []string{
		"DELETE FROM events", "DELETE FROM runs", "DELETE FROM labels", "DELETE FROM series", "DELETE FROM namespaces",
		fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < %[1]d)
			INSERT INTO runs (id, uid, cluster, namespace, series, name, outcome, has_verdict, is_stuck, reason, created_at, started_at, ended_at, updated_at, event_seq, cause_seq)
			SELECT 2 * i - 1, '00000000-0000-4000-8000-' || (100000000000 + i), '%[2]s', 'team-' || (i %% %[3]d %% %[4]d), 'series-' || (i %% %[3]d), 'run-' || i,
				CASE WHEN i %% 23 = 0 THEN 'failed' ELSE 'succeeded' END, TRUE, FALSE, CASE WHEN i %% 23 = 0 THEN 'OOMKilled, exit code 137' ELSE '' END,
				at, at, at + took, at + took, 2 * i, 0
			FROM (SELECT i, %[5]d + i * %[6]d / %[1]d AS at, 60 + i * 37 %% 531 AS took FROM n) timed`,
			runs, Cluster, series, Namespaces, now.Add(-Span).Unix()-longest, int64(Span.Seconds())),
		fmt.Sprintf(`INSERT INTO events (seq, uid, id, cluster, namespace, series, type, outcome, at, owner, body)
			SELECT id + step, uid, uid || CASE step WHEN 0 THEN '_started' ELSE '_verdict' END, cluster, namespace, series,
				CASE step WHEN 0 THEN 'job.started' ELSE 'job.' || outcome END, CASE step WHEN 0 THEN 'unfinished' ELSE outcome END,
				CASE step WHEN 0 THEN created_at ELSE ended_at END, id, CASE WHEN step = 0 THEN %s WHEN outcome = 'failed' THEN %s ELSE %s END
			%s CROSS JOIN (SELECT 0 AS step UNION ALL SELECT 1) steps`, db.bodyOf(false, 0), db.bodyOf(true, 1), db.bodyOf(false, 1), fromRuns(series)),
		"INSERT INTO labels (owner, key, value, created_at) " + labelRows(series),
		`INSERT INTO deliveries (uid, event_id, cluster, sink, state, attempts, at_ms, reason)
			SELECT uid, uid || '_verdict', cluster, 'hook', 'delivered', 1, ended_at * 1000, '' FROM runs`,
		// The states 0 and 11 are failing and ok. A sort key has 40 bits for the time.
		fmt.Sprintf(`INSERT INTO series (cluster, namespace, name, kind, states, sort_key, alert_id, is_known, is_listed, unlist_at, keep_from, active_at, last_event_at,
				install, rival, shared_at_ms, status, past, latest)
			SELECT r.cluster, r.namespace, r.series, r.kind, CASE r.outcome WHEN 'failed' THEN 1 ELSE 2048 END,
				CASE r.outcome WHEN 'failed' THEN %d ELSE CAST(4 + 11 AS BIGINT) << 40 END, CASE r.outcome WHEN 'failed' THEN r.uid ELSE '' END, TRUE, TRUE, 0, r.ended_at, r.ended_at, r.ended_at, '', '', 0,
				'{"recurring":true,"schedule":"0 */6 * * *","lastRun":{"uid":"' || r.uid || '","name":"' || r.name || '","outcome":"' || r.outcome || '"},' ||
					CASE r.outcome WHEN 'failed' THEN '"state":"failing","consecutiveFailures":1,"since":"%s","trouble":' || (SELECT body FROM events WHERE seq = r.event_seq) ||
						',"alert":{"id":"' || r.uid || '","state":"failing","summary":"Job ' || r.namespace || '/' || r.name ||
						' failed: container main ran out of memory (limit 512Mi)"}}' ELSE '"state":"ok"}' END,
				'{"lastSuccessAt":' || s.last_success || '}', s.latest
			FROM (SELECT max(id) AS id, max(CASE outcome WHEN 'succeeded' THEN ended_at ELSE 0 END) AS last_success,
					string_agg(outcome || ' false ' || created_at || ' ' || started_at || ' ' || ended_at || ' ' || uid, '%s' ORDER BY id DESC) AS latest
				FROM runs WHERE id > %d GROUP BY series) s JOIN runs r ON r.id = s.id`, now.Unix(), now.Format(time.RFC3339), "\n", 2*(runs-40*series)),
		"INSERT INTO namespaces (cluster, namespace) SELECT DISTINCT cluster, namespace FROM series",
		fmt.Sprintf("UPDATE head SET seq = %d", 2*runs),
	}
}
