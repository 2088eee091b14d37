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
	if saved.Revision == 0 { // format 4 has one as soon as it has a CronJob to report
		dateMisses(saved.CronJobs)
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
