package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// maxBatch keeps a transaction short, and a statement within the databases' limits.
const maxBatch = 500

// Write stores the events, and brings their runs, and the past of their series, up to date. It passes over an event that it has already,
// so after an error it can be called again with the same. An event about no Job and no CronJob is not stored.
// Every other has a Series.
func (s *Store) Write(ctx context.Context, events []event.Event) error {
	for chunk := range slices.Chunk(events, maxBatch) {
		b := newBatch()
		err := b.addEvents(chunk)
		if err == nil && len(b.events) > 0 {
			err = s.transact(ctx, func(tx session, head int64) error { return b.write(ctx, tx, head) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type runKey struct{ cluster, uid string }

type eventKey struct {
	runKey
	id string
}

func keyOf(e *event.Event) eventKey {
	return eventKey{runKey{storable(e.Data.Cluster), uidOf(e)}, storable(e.ID)}
}

// batch reads the rows that its events concern, changes them in memory, and writes them back.
// So the number of statements does not grow with its size.
type batch struct {
	events []Event
	runs   map[runKey]*runRow
	series map[SeriesKey]*seriesRow

	eventRows, labelRows []values
	newNamespaces        map[Namespace]bool
}

func newBatch() *batch {
	return &batch{runs: map[runKey]*runRow{}, series: map[SeriesKey]*seriesRow{}, newNamespaces: map[Namespace]bool{}}
}

func (b *batch) addEvents(events []event.Event) error {
	for _, e := range events {
		if e.Data.Job == nil && e.Data.CronJob == nil {
			continue
		}
		body, err := json.Marshal(e)
		if err != nil {
			return err
		}
		b.events = append(b.events, Event{Event: e, Body: body})
	}
	return nil
}

func (b *batch) write(ctx context.Context, tx session, head int64) error {
	if err := b.dropRepeats(ctx, tx); err != nil || len(b.events) == 0 {
		return err
	}
	if err := b.load(ctx, tx); err != nil {
		return err
	}
	for i := range b.events {
		head++
		b.apply(&b.events[i], head)
	}
	if _, err := tx.exec(ctx, "UPDATE head SET seq = ?", head); err != nil {
		return err
	}
	return b.save(ctx, tx)
}

func (b *batch) dropRepeats(ctx context.Context, tx session) error {
	var args values
	for i := range b.events {
		key := keyOf(&b.events[i].Event)
		args = append(args, key.uid, key.id, key.cluster)
	}
	query := "SELECT e.uid, e.id, e.cluster FROM (VALUES " + repeated("(?, ?, ?)", len(b.events)) + ") k" +
		" CROSS JOIN events e WHERE e.uid = k.column1 AND e.id = k.column2 AND e.cluster = k.column3"
	stored, err := collect(ctx, tx, query, args, func(rows *sql.Rows) (key eventKey, err error) {
		err = rows.Scan(&key.uid, &key.id, &key.cluster)
		return key, err
	})
	seen := map[eventKey]bool{}
	for _, key := range stored {
		seen[key] = true
	}
	b.events = slices.DeleteFunc(b.events, func(e Event) bool {
		key := keyOf(&e.Event)
		isRepeat := seen[key]
		seen[key] = true
		return isRepeat
	})
	return err
}

func (b *batch) load(ctx context.Context, tx session) error {
	wanted := map[runKey]bool{}
	for i := range b.events {
		wanted[keyOf(&b.events[i].Event).runKey] = true
	}
	err := b.loadRuns(ctx, tx, wanted)
	if err != nil {
		return err
	}
	keys := b.seriesKeys()
	for i := range b.events {
		if e := &b.events[i].Event; b.runs[keyOf(e).runKey] == nil {
			keys[seriesOf(e)] = true
		}
	}
	b.series, err = loadSeries(ctx, tx, keys)
	return err
}

func (b *batch) loadRuns(ctx context.Context, tx session, wanted map[runKey]bool) error {
	var uids values
	for key := range wanted {
		uids = append(uids, key.uid)
	}
	runs, err := collect(ctx, tx, "SELECT "+runColumns+" FROM runs WHERE uid IN "+placeholderList(len(uids)), uids, scanRunRow)
	for _, run := range runs {
		if key := (runKey{run.Cluster, run.uid}); wanted[key] {
			b.runs[key] = run
		}
	}
	return err
}

// seriesKeys are those of its runs.
func (b *batch) seriesKeys() map[SeriesKey]bool {
	keys := map[SeriesKey]bool{}
	for _, run := range b.runs {
		keys[run.SeriesKey] = true
	}
	return keys
}

func (b *batch) addRun(e *event.Event, id int64) *runRow {
	run := newRun(e, id)
	b.runs[keyOf(e).runKey] = run
	b.addLabels(e, id, run.createdAt)
	return run
}

func (b *batch) apply(stored *Event, seq int64) {
	e := &stored.Event
	key, seriesKey, owner := keyOf(e), seriesOf(e), seq
	if !isOfRun(e) {
		b.addLabels(e, seq, seconds(e.Time))
	} else {
		run := b.runs[key.runKey]
		if run == nil {
			run = b.addRun(e, seq)
		}
		// A run stays in the series of its first event, even if its annotation changes.
		seriesKey, owner = run.SeriesKey, run.id
		hadVerdict := run.hasVerdict
		run.apply(e, seq)
		b.seriesRow(seriesKey).runChanged(run)
		if e.Type == event.JobSucceeded && !hadVerdict {
			b.seriesRow(seriesKey).notePace(run, &e.Data)
		}
	}
	if e.IsOfChild() {
		b.newNamespaces[Namespace{seriesKey.Cluster, seriesKey.Namespace}] = true
	} else {
		b.seriesRow(seriesKey).noteEvent(e)
	}
	b.eventRows = append(b.eventRows, values{
		seq, key.uid, key.id, key.cluster, seriesKey.Namespace, seriesKey.Name,
		storable(e.Type.Short()), string(outcomeOf(e)), seconds(e.Time), owner, string(stored.Body),
	})
}

func (b *batch) seriesRow(key SeriesKey) *seriesRow {
	if b.series[key] == nil {
		b.series[key] = newSeriesRow(key)
		b.newNamespaces[Namespace{key.Cluster, key.Namespace}] = true
	}
	return b.series[key]
}

func (b *batch) addLabels(e *event.Event, owner, createdAt int64) {
	for key, value := range e.Data.Labels() {
		if labelColumns[key] == "" && key == storable(key) {
			b.labelRows = append(b.labelRows, values{owner, key, storable(value), createdAt})
		}
	}
}

func (b *batch) save(ctx context.Context, tx session) error {
	var runs, namespaces, clusters []values
	// In the order of their IDs, new rows go to the end of the table.
	for _, run := range slices.SortedFunc(maps.Values(b.runs), func(x, y *runRow) int { return cmp.Compare(x.id, y.id) }) {
		runs = append(runs, run.values())
	}
	recordsFrom := map[string]int64{}
	for namespace := range b.newNamespaces {
		namespaces, recordsFrom[namespace.Cluster] = append(namespaces, values{namespace.Cluster, namespace.Name}), time.Now().Unix()
	}
	for cluster, from := range recordsFrom {
		for _, run := range b.runs { // verdicts may have waited for the database
			if run.hasVerdict && run.Cluster == cluster {
				from = min(from, run.endedAt)
			}
		}
		clusters = append(clusters, values{cluster, time.Now().Unix(), from})
	}
	for _, step := range []struct {
		table, onConflict string
		rows              []values
	}{
		{"events (seq, uid, id, cluster, namespace, series, type, outcome, at, owner, body)", "", b.eventRows},
		{"labels (owner, key, value, created_at)", "", b.labelRows},
		{"runs (" + runColumns + ")", replacing("id", runChanges), runs},
		{"namespaces (cluster, namespace)", "ON CONFLICT DO NOTHING", namespaces},
		{"clusters (name, seen_at, records_from)", replacing("name", "records_from") + " WHERE excluded.records_from < clusters.records_from", clusters},
	} {
		if err := tx.insert(ctx, step.table, step.onConflict, step.rows); err != nil {
			return err
		}
	}
	return saveSeries(ctx, tx, b.series)
}
