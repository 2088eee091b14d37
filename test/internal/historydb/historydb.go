// Package historydb puts runs into a history's database, and reads them back, for those who cannot import its store.
package historydb

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/history"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/watcher/event"
)

// DB is the path of a file, or else the URL of a server.
type DB struct{ SQLite, Postgres string }

// Sink is its entry in a config file. It prunes nothing that a test writes.
func (db DB) Sink(name string) string {
	if db.SQLite != "" {
		return fmt.Sprintf("{name: %s, history: {sqlite: %q, keep: 87600h}}", name, db.SQLite)
	}
	return fmt.Sprintf("{name: %s, history: {postgres: %q, keep: 87600h}}", name, db.Postgres)
}

// with uses the drivers that package history has registered.
func (db DB) with(use func(*sql.DB) error) error {
	driver, name := "pgx", db.Postgres
	if db.SQLite != "" {
		driver, name = "sqlite", "file:"+db.SQLite+"?mode=rw&_pragma=busy_timeout(30000)&_pragma=synchronous(off)&_pragma=cache_size(-500000)&_txlock=immediate"
	}
	pool, err := sql.Open(driver, name)
	if err != nil {
		return err
	}
	return errors.Join(use(pool), pool.Close())
}

// maxPending is well within the limit of a sink's backlog.
const maxPending = 20_000

// Write sends events, and then any statuses, through the real dispatcher and sink, which make the database if need be.
// Like a leader, it reports that the first event's cluster is being watched now.
func Write(ctx context.Context, db DB, events []event.Event, statuses ...event.Status) error {
	if len(events) == 0 {
		return errors.New("there is no event to write")
	}
	dir, err := os.MkdirTemp("", "jobherald-historydb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cluster, path := events[0].Data.Cluster, filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, "cluster: %s\ninstance: {namespace: jobherald}\nsinks: [%s]\n", cluster, db.Sink("history")), 0o600); err != nil {
		return err
	}
	var log child.Buffer
	metrics := prometheus.NewRegistry()
	_, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{history.Kind()}, Metrics: metrics, Log: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	leading, stop := context.WithCancel(ctx)
	running.Go(func() { dispatcher.Run(leading) })
	for chunk := range slices.Chunk(events, maxPending) {
		for _, e := range chunk {
			dispatcher.Accept(event.Notice{Event: e})
		}
		err = await.Until(ctx, "the history", func() error { return isDrained(metrics) })
		if err != nil {
			break
		}
	}
	if err == nil && len(statuses) > 0 {
		source := someStatuses{statuses, time.Now().UnixMicro(), leading.Done()}
		dispatcher.Follow(source)
		err = source.awaitStored(ctx, db)
	}
	stop()
	running.Wait()
	if err := errors.Join(err, dispatcher.Close()); err != nil {
		return fmt.Errorf("%w\n%s", err, log.Tail())
	}
	return Report(ctx, db, cluster, time.Now())
}

func isDrained(metrics prometheus.Gatherer) error {
	families, err := metrics.Gather()
	for _, family := range families {
		if name := family.GetName(); name == "jobherald_queue_depth" || name == "jobherald_dead_letters" {
			count := family.GetMetric()[0].GetGauge().GetValue()
			err = errors.Join(err, await.That(count == 0, "%s is %v", name, count))
		}
	}
	return err
}

// Report says when the cluster's jobherald was last heard of, in a database that Write has made.
func Report(ctx context.Context, db DB, cluster string, at time.Time) error {
	return db.with(func(pool *sql.DB) error {
		_, err := pool.ExecContext(ctx, "INSERT INTO clusters (name, seen_at) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at", cluster, at.Unix())
		if err == nil {
			_, err = pool.ExecContext(ctx, "UPDATE installs SET reported_at_ms = $1, is_behind = FALSE WHERE cluster = $2", at.UnixMilli(), cluster)
		}
		return err
	})
}

// Delivery is what one sink did with one event.
type Delivery struct {
	Cluster, UID, EventID, Sink, State string
	Attempts                           int
	At                                 time.Time
	Reason, To                         string
}

// WriteDeliveries adds new ones to a database that Write has made.
func WriteDeliveries(ctx context.Context, db DB, deliveries []Delivery) error {
	return db.with(func(pool *sql.DB) error {
		tx, err := pool.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		for _, d := range deliveries {
			_, err := tx.ExecContext(ctx, "INSERT INTO deliveries (uid, event_id, cluster, sink, state, attempts, at_ms, reason, channel) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
				d.UID, d.EventID, d.Cluster, d.Sink, d.State, d.Attempts, d.At.UnixMilli(), d.Reason, d.To)
			if err != nil {
				return errors.Join(err, tx.Rollback())
			}
		}
		return tx.Commit()
	})
}

// Events returns every row of events, in the order of storing.
func Events(ctx context.Context, db DB) (events []event.Event, err error) {
	bodies, err := Query[[]byte](ctx, db, "SELECT body FROM events ORDER BY seq")
	events = make([]event.Event, len(bodies))
	for i, body := range bodies {
		err = errors.Join(err, json.Unmarshal(body, &events[i]))
	}
	return events, err
}

// Query returns the one column of a query.
func Query[T any](ctx context.Context, db DB, query string) (column []T, err error) {
	err = db.with(func(pool *sql.DB) error {
		rows, err := pool.QueryContext(ctx, query)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var value T
			if err := rows.Scan(&value); err != nil {
				return err
			}
			column = append(column, value)
		}
		return rows.Err()
	})
	return column, err
}

// Bytes is the size of the tables and indexes, without the log.
func Bytes(ctx context.Context, db DB) (int64, error) {
	query := "SELECT pg_database_size(current_database())"
	if db.SQLite != "" {
		query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
	}
	sizes, err := Query[int64](ctx, db, query)
	if err != nil {
		return 0, err
	}
	return sizes[0], nil
}
