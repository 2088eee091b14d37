package detect

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// A deleted CronJob's Jobs go after it, and its annotations must outlast them.
	cronJobRetention = time.Hour
	// One that is deleted under a promise is kept for this long after it has gone stale, for another of its name to carry on.
	staleRetention = 7 * 24 * time.Hour
)

func nameOf(cronJob state.CronJob) types.NamespacedName {
	return types.NamespacedName{Namespace: cronJob.Namespace, Name: cronJob.Name}
}

// indexCronJobs finds the latest CronJob of each name: the one that is still there, or else the one that went last.
func indexCronJobs(all map[string]state.CronJob) map[types.NamespacedName]string {
	index := map[types.NamespacedName]string{}
	for uid, cronJob := range all {
		other, isTaken := all[index[nameOf(cronJob)]]
		isLater := cronJob.GoneAt.IsZero() || !other.GoneAt.IsZero() && cronJob.GoneAt.After(other.GoneAt)
		if cronJob.Name != "" && (!isTaken || isLater) {
			index[nameOf(cronJob)] = uid
		}
	}
	return index
}

// markGone takes the deletion of a CronJob that was not seen to go.
func (d *CronJobDetector) markGone(uid string, now time.Time) []event.Notice {
	before := d.State.CronJobs[uid]
	if !before.GoneAt.IsZero() {
		return nil
	}
	gone := before
	gone.GoneAt = now
	return d.update(uid, before, gone, now)
}

// takeName makes a new CronJob the latest of its name, and returns the runs that it starts from:
// those of the one before it, as when Helm or Argo CD deletes a CronJob to create it again, or else own.
func (d *CronJobDetector) takeName(seen CronJob, own state.Runs, now time.Time) (state.Runs, []event.Notice) {
	name := nameOf(seen.CronJob)
	uid, isTaken := d.cronJobUIDs[name]
	if !isTaken {
		d.cronJobUIDs[name] = seen.live.uid
		return own, nil
	}
	notices := d.markGone(uid, now)
	former, _ := d.get(uid)
	runs := former.Runs
	// The deletion has ended its misses, and its staleness too unless it was under a promise.
	if !d.isAwaited(uid, former) {
		runs.Stale, runs.Replaced = state.Stale{}, 0
	}
	runs.Skipping, runs.Unhealthy = state.Skipping{}, runs.Failures > 0 || runs.Stale != state.Stale{}
	d.cronJobUIDs[name] = seen.live.uid
	d.timers.set(uid, now)
	return runs, notices
}

// isAwaited reports whether the CronJob has been deleted under a promise, and no other has taken its name.
func (d *CronJobDetector) isAwaited(uid string, cronJob CronJob) bool {
	if cronJob.GoneAt.IsZero() || d.cronJobUIDs[nameOf(cronJob.CronJob)] != uid || !d.covers(cronJob) {
		return false
	}
	effective := cronJob.effective()
	within, _ := effective.SuccessWithinOr(&d.settings)
	return within > 0
}

// forgetAt is zero for a CronJob that is still there, or whose cronjob.stale is still to come.
func (d *CronJobDetector) forgetAt(uid string, cronJob CronJob, goesWithNamespace bool) time.Time {
	switch {
	case cronJob.GoneAt.IsZero():
		return time.Time{}
	case goesWithNamespace, !d.isAwaited(uid, cronJob):
		return cronJob.GoneAt.Add(cronJobRetention)
	case cronJob.Stale == state.Stale{}:
		return time.Time{}
	}
	return clock.Later(cronJob.GoneAt, cronJob.Stale.Since.Add(cronJob.Stale.Within)).Add(staleRetention)
}

func (d *CronJobDetector) forget(uid string, cronJob CronJob) {
	delete(d.State.CronJobs, uid)
	delete(d.live, uid)
	if name := nameOf(cronJob.CronJob); d.cronJobUIDs[name] == uid {
		delete(d.cronJobUIDs, name)
	}
}
