package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// RunCheck compares the runs that the history takes for unfinished with those that the watcher follows.
// It passes over a run that has had an event since the check began, which is newer than what the watcher was asked.
type RunCheck struct {
	store  *Store
	leader extension.Leader
	head   int64
	// unconfirmed has the unfinished runs that the watcher has not named, by UID, and whether each is stuck.
	unconfirmed map[string]bool
}

// BeginRunCheck must come before the watcher is asked.
func (s *Store) BeginRunCheck(ctx context.Context, leader extension.Leader) (*RunCheck, error) {
	head, err := s.head(ctx)
	if err != nil {
		return nil, err
	}
	c := &RunCheck{store: s, leader: leader, head: head, unconfirmed: map[string]bool{}}
	query := fmt.Sprintf("SELECT uid, is_stuck FROM runs%s WHERE cluster = ? AND ended_at = %d", s.dialect.useIndex("runs_by_end"), never)
	_, err = read(ctx, s, query, values{storable(leader.Cluster)}, func(rows *sql.Rows) (none struct{}, err error) {
		var uid string
		var isStuck bool
		err = rows.Scan(&uid, &isStuck)
		c.unconfirmed[uid] = isStuck
		return none, err
	})
	return c, err
}

// Confirm takes runs that the watcher follows. It adds those that are missing, and returns those of their series that have no status yet.
func (c *RunCheck) Confirm(ctx context.Context, runs []event.UnfinishedRun) (added []event.SeriesKey, err error) {
	var standIns []Event
	isStuck := map[string]bool{}
	for _, run := range runs {
		uid := storable(run.Job.RunUID())
		wasStuck, isStored := c.unconfirmed[uid]
		delete(c.unconfirmed, uid)
		if isStored && wasStuck == run.IsStuck {
			continue
		}
		e, err := standInFor(run)
		if err != nil {
			return nil, err
		}
		standIns, isStuck[uid] = append(standIns, e), run.IsStuck
	}
	for chunk := range slices.Chunk(standIns, maxBatch) {
		err := c.store.transact(ctx, func(tx session, head int64) error {
			b := newBatch()
			b.events = chunk
			if err := b.load(ctx, tx); err != nil {
				return err
			}
			isNewer, err := c.dropNewer(ctx, tx, b)
			if err != nil {
				return err
			}
			for i := range chunk {
				e := &chunk[i]
				key := keyOf(&e.Event).runKey
				if isNewer[key.uid] {
					continue
				}
				if b.runs[key] == nil {
					head++
					b.addRun(&e.Event, head)
				}
				if run := b.runs[key]; run.outcome == "" || run.isRunning() || run.isUnrecorded() {
					run.follow(e, isStuck[key.uid])
					series := b.seriesRow(run.SeriesKey)
					if series.runChanged(run); series.status.Forgotten {
						added = append(added, series.inCluster())
					}
				}
			}
			if _, err := tx.exec(ctx, "UPDATE head SET seq = ?", head); err != nil {
				return err
			}
			return b.save(ctx, tx)
		})
		if err != nil {
			return nil, err
		}
	}
	return added, nil
}

// standInFor has the form of an event, so that it is read and withheld like one.
func standInFor(run event.UnfinishedRun) (standIn Event, err error) {
	predicate := "has not ended"
	if run.IsStuck {
		predicate = "is stuck"
	}
	data := event.Data{
		Cluster: run.Cluster, Job: run.Job, CronJob: run.CronJob, Series: run.Series, Truncated: run.Truncated,
		Summary: fmt.Sprintf("%s %s/%s %s", run.Job.Noun(), run.Job.Namespace, run.Job.Name, predicate),
	}
	standIn.Event = event.New("", event.JobStarted, run.Job.CreatedAt, data)
	standIn.Body, err = json.Marshal(standIn.Event)
	return standIn, err
}

// dropNewer takes the runs that have had an event since the check began out of the batch, and returns their UIDs.
func (c *RunCheck) dropNewer(ctx context.Context, tx session, b *batch) (map[string]bool, error) {
	if len(b.runs) == 0 {
		return nil, nil
	}
	args := values{c.head, storable(c.leader.Cluster)}
	for key := range b.runs {
		args = append(args, key.uid)
	}
	query := "SELECT uid FROM events" + tx.useIndex("events_by_uid") + " WHERE seq > ? AND cluster = ? AND uid IN " + placeholderList(len(b.runs))
	uids, err := collect(ctx, tx, query, args, scanOne[string])
	isNewer := map[string]bool{}
	for _, uid := range uids {
		isNewer[uid] = true
		delete(b.runs, runKey{storable(c.leader.Cluster), uid})
	}
	return isNewer, err
}

// CloseRest ends the runs that were not confirmed, but for another install's. Call it once the events from before the last Confirm are stored.
// A verdict that comes even later still takes its place.
func (c *RunCheck) CloseRest(ctx context.Context) error {
	for uids := range slices.Chunk(slices.Collect(maps.Keys(c.unconfirmed)), maxBatch) {
		wanted := map[runKey]bool{}
		for _, uid := range uids {
			wanted[runKey{storable(c.leader.Cluster), uid}] = true
		}
		err := c.store.transact(ctx, func(tx session, _ int64) error {
			b := newBatch()
			if err := b.loadRuns(ctx, tx, wanted); err != nil {
				return err
			}
			if _, err := c.dropNewer(ctx, tx, b); err != nil {
				return err
			}
			stored, err := loadSeries(ctx, tx, b.seriesKeys())
			if err != nil {
				return err
			}
			for key, run := range b.runs {
				series := stored[run.SeriesKey]
				if series == nil {
					series = newSeriesRow(run.SeriesKey)
				}
				isOwn := series.rival == "" && (series.install == "" || series.install == c.leader.Instance)
				if !isOwn || !run.isRunning() {
					delete(b.runs, key)
					continue
				}
				run.close(series.past.LastRun)
				series.runChanged(run)
				stored[run.SeriesKey], b.series[run.SeriesKey] = series, series
			}
			return b.save(ctx, tx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
