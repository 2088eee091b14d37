package ledger

import (
	"maps"
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// migrateFormat1 takes in the records that format 1 has in its first part, as a shard does its own.
// What those records lack, format 2 lacks too, or the first list of Pods and CronJobs supplies it.
func migrateFormat1(firstPart *state.State) error {
	var interner state.Interner
	for uid, entry := range firstPart.Jobs {
		if _, err := adoptJob(&interner, uid, &entry); err != nil {
			return err
		}
	}
	if slices.Contains(slices.Collect(maps.Values(firstPart.Pods)), nil) {
		return errNullRecord
	}
	return nil
}
