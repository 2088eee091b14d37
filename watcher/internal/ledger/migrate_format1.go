package ledger

import (
	"maps"
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// migrateFormat1 checks the records that format 1 has in its first part, as a shard does its own. The next commit moves them into shards.
// What they lack, format 2 lacks too, or the first list of Pods and CronJobs supplies it.
func migrateFormat1(firstPart *state.State) error {
	jobs, summaries := slices.Collect(maps.Values(firstPart.Jobs)), slices.Collect(maps.Values(firstPart.Pods))
	if slices.ContainsFunc(jobs, isNullJob) || slices.ContainsFunc(summaries, isNullSummary) {
		return errNullRecord
	}
	return nil
}
