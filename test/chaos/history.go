package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/postgres"
)

// histories are the two databases. All replicas share the SQLite file, so that each new leader opens it as a restart would.
type histories struct {
	server           *postgres.Server
	postgres, sqlite historydb.DB
}

func (h *histories) start(ctx context.Context, dir string) (err error) {
	h.sqlite.SQLite = filepath.Join(dir, "history.db")
	h.server, err = postgres.New(ctx)
	if err == nil {
		h.postgres.Postgres, err = h.server.NewDatabase(ctx)
	}
	return err
}

func (h *histories) stop() {
	if h.server != nil {
		_ = h.server.Close() // what is left is in the temporary folder
	}
}

// historyTally compares one database with what was expected.
type historyTally struct {
	tally
	// wrongRuns counts the Jobs and Workflows that lack exactly one run with a verdict, and the series that count one as running.
	wrongRuns int
	// unrecorded counts the events that lack the record of their delivery to one of the four other sinks that get every event.
	unrecorded int
}

const unrecordedQuery = `SELECT count(*) FROM events e WHERE
	(SELECT count(*) FROM deliveries d WHERE d.uid = e.uid AND d.event_id = e.id AND d.state = 'delivered' AND d.sink <> 'pager') <> 4`

const runningQuery = `SELECT name FROM series WHERE status NOT LIKE '%"running":0,"queued":0,%'`

const openAlertsQuery = `SELECT name FROM series WHERE status LIKE '%"alert":{%'`

// awaitRecords is for a leader whose queues are empty. Its records and statuses follow a moment later.
func (h *histories) awaitRecords(ctx context.Context) error {
	return await.Until(ctx, "the records of deliveries", func() (err error) {
		for _, db := range []historydb.DB{h.postgres, h.sqlite} {
			counts, queryErr := historydb.Query[int](ctx, db, unrecordedQuery)
			running, runningErr := historydb.Query[string](ctx, db, runningQuery)
			if queryErr != nil || runningErr != nil {
				return errors.Join(queryErr, runningErr)
			}
			err = errors.Join(err, await.That(counts[0] == 0, "%d events lack one", counts[0]), await.That(len(running) == 0, "%q are running", running))
		}
		return err
	})
}

func countHistory(ctx context.Context, db historydb.DB, expectations []expectation) (historyTally, error) {
	events, eventsErr := historydb.Events(ctx, db)
	uids, runsErr := historydb.Query[string](ctx, db, "SELECT uid FROM runs WHERE has_verdict")
	running, seriesErr := historydb.Query[string](ctx, db, runningQuery)
	unrecorded, recordsErr := historydb.Query[int](ctx, db, unrecordedQuery)
	if err := errors.Join(eventsErr, runsErr, seriesErr, recordsErr); err != nil {
		return historyTally{}, err
	}
	t := historyTally{tally: count(expectations, events), wrongRuns: len(running), unrecorded: unrecorded[0]}
	rows := map[string]int{}
	for _, uid := range uids {
		rows[uid]++
	}
	for _, job := range expectations {
		if rows[job.uid] != 1 {
			t.wrongRuns++
		}
	}
	return t, nil
}

func (t historyTally) check(name string) error {
	return await.That(t == historyTally{tally: tally{expected: t.expected}}, "the history in %s has %d events lost, %d wrong, %d doubled and %d without their deliveries, and %d wrong runs",
		name, t.lost, t.wrong, t.repeated, t.unrecorded, t.wrongRuns)
}
