package ledger

import (
	"cmp"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// migrateFormat3 goes by the records and not by the head's format, as migrateFormat2 does.
func migrateFormat3(saved *state.State) {
	addKindsToKeys(saved.Series)
	if saved.Revision == 0 { // format 4 has one as soon as it has a Job or a CronJob to report
		dateMisses(saved.CronJobs)
		keepTroubledRunsApart(saved.Jobs)
	}
}

// keepTroubledRunsApart leaves them in the series under which they may have an incident. Format 3 joined fewer Jobs by their names.
func keepTroubledRunsApart(jobs map[string]*state.TrackedJob) {
	for uid, entry := range jobs {
		isStuck := entry.NotStarted || entry.Stuck != nil && entry.Stuck.Obstacle != ""
		isRetrying := entry.Retrying != nil && entry.Retrying.Count > 0
		if isStuck || isRetrying || entry.Overdue {
			job := *entry.Job
			job.StandsAlone = true
			jobs[uid] = &state.TrackedJob{Job: &job, Reported: entry.Reported}
		}
	}
}

// dateMisses works out which CronJobs have missed a run and not recovered. Format 3 left that to the sinks.
func dateMisses(cronJobs map[string]state.CronJob) {
	for uid, c := range cronJobs {
		c.MissedSince = cmp.Or(c.MissedSince, c.MissedAt, c.Skipping.DueAt)
		if hasNoOtherTrouble := c.Failures == 0 && c.Stale == (state.Stale{}); hasNoOtherTrouble {
			c.MissedSince = cmp.Or(c.MissedSince, clock.Later(c.SucceededAt, c.Since))
		}
		if c.Unhealthy {
			cronJobs[uid] = c
		}
	}
}

// addKindsToKeys moves each record from namespace/name to namespace/kind/name.
func addKindsToKeys(series map[string]state.Series) {
	for old, record := range series {
		if old == record.Namespace+"/"+record.Name {
			delete(series, old)
			series[event.SeriesKey{Namespace: record.Namespace, Kind: event.SeriesKind(record.Kind), Name: record.Name}.String()] = record
		}
	}
}
