package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/fetch"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/postgres"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	sqliteName   = "SQLite"
	postgresName = "PostgreSQL"
	// requestsPerPath are timed one after another, after a tenth as many that are not.
	requestsPerPath = 60
)

// timedPath is a request whose marks are filled in anew each time.
type timedPath struct {
	name, path string
	// mayBeEmpty is for a request that is timed because it finds nothing, or little.
	mayBeEmpty bool
}

// In the smaller database a series has 33 runs. The limits keep its answers as long as those of the larger.
var timedPaths = []timedPath{
	{name: "runs", path: "/api/v1/runs"},
	{name: "runs of a namespace", path: "/api/v1/runs?namespace={namespace}"},
	{name: "runs of a series", path: "/api/v1/runs?namespace={namespace}&series={series}&limit=30"},
	{name: "runs by name", path: "/api/v1/runs?name={name}"},
	{name: "failed runs", path: "/api/v1/runs?outcome=failed"},
	{name: "failed runs of a namespace", path: "/api/v1/runs?outcome=failed&namespace={namespace}", mayBeEmpty: true},
	{name: "runs with a rare label", path: "/api/v1/runs?selector=app%3D{series}&limit=30"},
	{name: "runs with a common label", path: "/api/v1/runs?selector=team%3D{namespace}"},
	{name: "runs with a cause", path: "/api/v1/runs?cause=OOMKilled"},
	{name: "runs with an unknown cause", path: "/api/v1/runs?cause=Evicted", mayBeEmpty: true},
	{name: "failed runs of the last night", path: "/api/v1/runs?outcome=failed&since=12h", mayBeEmpty: true},
	{name: "runs until a month ago", path: "/api/v1/runs?until={month}"},
	{name: "runs of an unknown cluster", path: "/api/v1/runs?cluster=other", mayBeEmpty: true},
	{name: "one run", path: "/api/v1/runs/{uid}"},
	{name: "series", path: "/api/v1/series"},
	{name: "one series", path: "/api/v1/series/{namespace}/{series}"},
	{name: "events", path: "/api/v1/events"},
	{name: "events of a series", path: "/api/v1/events?namespace={namespace}&series={series}&limit=30"},
	{name: "events of a type", path: "/api/v1/events?type=job.failed"},
	{name: "the page's overview", path: "/"},
	{name: "the page's search", path: "/?q={series}"},
	{name: "the page of a series", path: "/series/{namespace}/{series}?period=90d"},
	{name: "the page of a run", path: "/runs/{uid}"},
	{name: "the page's timeline", path: "/timeline"},
}

// newDatabase is empty, and is deleted with the scenario's other things. Both kinds sync each commit to the disk.
func (b *bench) newDatabase(ctx context.Context, kind string) (db historydb.DB, err error) {
	if kind == sqliteName {
		dir, err := os.MkdirTemp(b.Dir, "history-")
		b.cleanups = append(b.cleanups, func() { _ = os.RemoveAll(dir) }) // or else with the cluster's folder
		return historydb.DB{SQLite: filepath.Join(dir, "history.db")}, err
	}
	_, db, err = b.startPostgres(ctx)
	return db, err
}

func (b *bench) startPostgres(ctx context.Context) (server *postgres.Server, db historydb.DB, err error) {
	server, err = postgres.New(ctx)
	if err != nil {
		return nil, db, err
	}
	b.cleanups = append(b.cleanups, func() { _ = server.Close() })
	db.Postgres, err = server.NewDatabase(ctx)
	return server, db, err
}

// database measures one kind at one size. Unless against is 0, the figures for that size are the floor.
func (b *bench) database(ctx context.Context, kind string, runs, against int) error {
	db, err := b.newDatabase(ctx, kind)
	if err != nil {
		return err
	}
	b.progress(fmt.Sprintf("Filling %s with %d runs in %d series", kind, runs, b.opts.series))
	if err := historydb.Fill(ctx, db, b.opts.series, runs); err != nil {
		return err
	}
	api, err := b.serve(ctx, db)
	if err != nil {
		return err
	}
	for _, p := range timedPaths {
		times, size, err := b.timeRequests(ctx, api.url, p, runs)
		if err != nil {
			return err
		}
		nameAt := func(runs int) string { return fmt.Sprintf("%s with %d runs: p95 of %s", kind, runs, p.name) }
		name, floor, limit := nameAt(runs), none, atMost(50)
		if against > 0 {
			name, floor, limit = fmt.Sprint(name, ", against ", against), b.report.median(nameAt(against)), limit.and(within(2))
		}
		if isPage := !strings.HasPrefix(p.path, "/api/"); isPage {
			limit = atMost(200)
			b.report.add(fmt.Sprintf("%s with %d runs: size of %s", kind, runs, p.name), "KB", float64(size)/1000, none, atMost(300))
		}
		b.report.add(name, "ms", percentile(times, 95), floor, limit)
	}
	return b.storeEvents(ctx, fmt.Sprintf("%s with %d runs", kind, runs), db)
}

// servedAPI is a `jobherald serve`.
type servedAPI struct {
	*daemon.Daemon
	process *process
	url     string
}

// serve returns once the API has answered from the database.
func (b *bench) serve(ctx context.Context, db historydb.DB) (api servedAPI, err error) {
	address, path := child.Address(child.FreePort()), filepath.Join(b.Dir, b.unique("serve")+".yaml")
	config := fmt.Sprintf("listen: 127.0.0.1:0\napi: {listen: %q, anonymous: true}\nsinks: [%s]\n", address, db.Sink("history"))
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return api, err
	}
	api.process, err = b.startProcess(ctx, b.opts.env, b.opts.binary, "serve", "--config", path)
	if err != nil {
		return api, err
	}
	api.Daemon, api.url = &daemon.Daemon{Process: api.process.Process}, "http://"+address
	return api, api.Until(ctx, "the API", func() error {
		_, err := fetch.Text(ctx, api.url+"/api/v1/runs?limit=1")
		return err
	})
}

// timeRequests returns milliseconds, and the size of the largest answer.
func (b *bench) timeRequests(ctx context.Context, url string, p timedPath, runs int) (times []float64, size int, err error) {
	for i := -requestsPerPath / 10; i < requestsPerPath; i++ {
		const prime = 7919 // spreads the requests over the runs
		run := 1 + (i+requestsPerPath)*prime*prime%runs
		series := run % b.opts.series
		path := strings.NewReplacer(
			"{uid}", historydb.UID(run), "{name}", fmt.Sprint("run-", run), "{series}", fmt.Sprint("series-", series),
			"{namespace}", fmt.Sprint("team-", series%historydb.Namespaces), "{month}", time.Now().AddDate(0, -1, -i%7).UTC().Format(time.RFC3339),
		).Replace(p.path)
		began := time.Now()
		body, err := fetch.Text(ctx, url+path)
		took := time.Since(began)
		isWronglyEmpty := !p.mayBeEmpty && !strings.Contains(body, "series-")
		if err == nil && isWronglyEmpty {
			err = fmt.Errorf("%s finds nothing", path)
		}
		if err != nil {
			return nil, 0, err
		}
		if i >= 0 {
			times, size = append(times, took.Seconds()*1000), max(size, len(body))
		}
	}
	return times, size, nil
}

// storeEvents times the draining of a backlog, because the API server yields fewer events a second than the target.
// A run's events lie far apart, so that none shares a transaction with another, and the UIDs are random as real ones are.
func (b *bench) storeEvents(ctx context.Context, name string, db historydb.DB) error {
	runs, now := b.opts.stored/10+1, time.Now().UTC().Truncate(time.Second)
	events := make([]event.Event, 3*runs)
	for i := range runs {
		series := i % b.opts.series
		run := historydb.Run{
			Namespace: fmt.Sprint("team-", series%historydb.Namespaces), Series: fmt.Sprint("series-", series), Name: fmt.Sprintf("series-%d-%d", series, 29969400+i),
			UID: (rand.Text() + rand.Text())[:36], CreatedAt: now.Add(-time.Minute), FinishedAt: now, HasFailed: i%23 == 0,
			Origin: series % historydb.Origins, Build: fmt.Sprint(3000 + series%97),
		}
		for step, e := range run.Events() {
			events[step*runs+i] = e
		}
	}
	const countEvents = "SELECT count(*) FROM events"
	rowsBefore, countErr := historydb.Query[int](ctx, db, countEvents)
	bytesBefore, sizeErr := historydb.Bytes(ctx, db)
	began := time.Now()
	if err := errors.Join(countErr, sizeErr, historydb.Write(ctx, db, events)); err != nil {
		return err
	}
	took := time.Since(began)
	rows, countErr := historydb.Query[int](ctx, db, countEvents)
	bytes, sizeErr := historydb.Bytes(ctx, db)
	if err := errors.Join(countErr, sizeErr); err != nil {
		return err
	}
	if stored := rows[0] - rowsBefore[0]; stored != len(events) {
		return fmt.Errorf("%d of %d events are stored", stored, len(events))
	}
	b.report.add(name+": stored", "events/s", float64(len(events))/took.Seconds(), none, atLeast(2000))
	b.report.add(name+": disk for each further run", "KB", float64(bytes-bytesBefore)/float64(runs)/1000, none, target{})
	return nil
}
