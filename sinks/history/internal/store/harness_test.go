package store_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/test/postgres"
	"github.com/jobherald/jobherald/watcher/event"
)

var server *postgres.Server

func TestMain(m *testing.M) {
	var err error
	server, err = postgres.New(context.Background(), "fsync=off")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer server.Close()
	m.Run()
}

// db is a store on an empty database.
type db struct {
	*testing.T
	*store.Store
	opts store.Options
}

// onBoth gives the test an empty history, whose schema it must leave as it is.
func onBoth(t *testing.T, test func(d db)) {
	t.Helper()
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(newSQLite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) { test(borrowPostgres(t)) })
}

// onBothBlank gives the test a database of its own that has no schema yet.
func onBothBlank(t *testing.T, test func(d db)) {
	t.Helper()
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(blankSQLite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) { test(blankPostgres(t)) })
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "my history #1?%.db") }

func newSQLite(t *testing.T) db   { return open(t, storetest.NewFile(t, newPath(t))) }
func blankSQLite(t *testing.T) db { return open(t, store.Options{SQLite: newPath(t)}) }

func blankPostgres(t *testing.T) db {
	url, err := server.NewDatabase(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return open(t, storetest.Postgres(url))
}

// sparePostgres has the databases that earlier tests have emptied, since making one takes longer than most tests.
var sparePostgres = make(chan store.Options, 100)

func borrowPostgres(t *testing.T) (d db) {
	select {
	case opts := <-sparePostgres:
		d = open(t, opts)
	default:
		d = blankPostgres(t)
	}
	t.Cleanup(func() {
		d.must(d.ExecAsWriter(context.Background(), `UPDATE head SET seq = 0; DELETE FROM clusters; DELETE FROM installs; DELETE FROM namespaces;
			DELETE FROM events; DELETE FROM runs; DELETE FROM labels; DELETE FROM series; DELETE FROM deliveries`))
		sparePostgres <- d.opts
	})
	return d
}

func open(t *testing.T, opts store.Options) db { return db{t, storetest.Open(t, opts), opts} }

// another stands for another process.
func (d db) another() db { return open(d.T, d.opts) }

func (d db) url() string { return ok(d.opts.Postgres())(d) }

// raw goes past the store.
func (d db) raw() *sql.DB {
	driver, name := "sqlite", "file:"+filepath.Dir(d.opts.SQLite)+"/my%20history%20%231%3F%25.db"
	if d.opts.Postgres != nil {
		driver, name = "pgx", d.url()
	}
	pool := ok(sql.Open(driver, name))(d)
	d.Cleanup(func() { pool.Close() })
	return pool
}

func (d db) exec(statement string) {
	d.Helper()
	pool := d.raw()
	ok(pool.ExecContext(d.Context(), statement))(d)
	d.must(pool.Close())
}

func (d db) count(table string) (rows int) {
	d.Helper()
	d.must(d.raw().QueryRowContext(d.Context(), "SELECT count(*) FROM "+table).Scan(&rows))
	return rows
}

func (d db) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// ok ends the test unless a call has succeeded.
func ok[T any](value T, err error) func(db) T {
	return func(d db) T {
		d.Helper()
		d.must(err)
		return value
	}
}

func want[T any](d db, what string, got, wanted T) {
	d.Helper()
	if diff := cmp.Diff(wanted, got, cmpopts.EquateEmpty()); diff != "" {
		d.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

var (
	all = store.Everything()
	// start is recent, so that a lone Job is listed.
	start = time.Now().Add(-24 * time.Hour).UTC().Truncate(time.Hour)
)

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

type job = storetest.Job

func (d db) write(events ...event.Event) {
	d.Helper()
	storetest.Write(d.T, d.Store, events...)
}

// writeInRounds gives no two events of a list the same transaction, so that each finds only what the one before has stored.
func (d db) writeInRounds(lists [][]event.Event) {
	d.Helper()
	for round := 0; ; round++ {
		var events []event.Event
		for _, list := range lists {
			if round < len(list) {
				events = append(events, list[round])
			}
		}
		if len(events) == 0 {
			return
		}
		d.write(events...)
	}
}

func (d db) run(uid string) store.RunDetail {
	d.Helper()
	return ok(d.Store.Run(d.Context(), all, uid))(d)
}

func (d db) series(name string) store.Series {
	d.Helper()
	return ok(d.Series(d.Context(), all, store.SeriesKey{Namespace: "billing", Name: name}))(d)
}

// pages reads a whole list, two items at a time.
func pages[T any](d db, list func(store.Page) (store.List[T], error), name func(T) string) (names []string) {
	d.Helper()
	for page := (store.Page{Limit: 2}); ; {
		found := ok(list(page))(d)
		for _, item := range found.Items {
			names = append(names, name(item))
		}
		if found.Next == "" {
			return names
		}
		page.Cursor = found.Next
	}
}

func (d db) runNames(scope store.Scope, filter store.Filter) []string {
	d.Helper()
	return pages(d, func(p store.Page) (store.List[store.Run], error) { return d.Runs(d.Context(), scope, filter, p) },
		func(r store.Run) string { return r.Job.Name })
}

func (d db) eventIDs(scope store.Scope, filter store.EventFilter) []string {
	d.Helper()
	return pages(d, func(p store.Page) (store.List[store.Event], error) { return d.Events(d.Context(), scope, filter, p) },
		func(e store.Event) string { return e.ID })
}

func (d db) seriesNames(scope store.Scope, filter store.SeriesFilter) []string {
	d.Helper()
	return pages(d, func(p store.Page) (store.List[store.Series], error) {
		return d.SeriesList(d.Context(), scope, filter, p)
	},
		func(s store.Series) string { return s.Name })
}

// tail returns the IDs after a cursor, and the position after them.
func (d db) tail(scope store.Scope, filter store.EventFilter, after store.Cursor) (ids []string, next store.Cursor) {
	d.Helper()
	for tail := (store.Tail{Next: after, More: true}); tail.More; next = tail.Next {
		tail = ok(d.EventsAfter(d.Context(), scope, filter, tail.Next, 7))(d)
		for _, e := range tail.Events {
			ids = append(ids, e.ID)
		}
	}
	return ids, next
}

func jobNames(marks []store.RunMark) (names []string) {
	for _, m := range marks {
		names = append(names, m.JobName)
	}
	return names
}
