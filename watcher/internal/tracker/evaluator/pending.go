package detect

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// pendingVerdicts finds the Jobs whose verdicts wait for their cause or result, by what they share with a Job that may follow them.
type pendingVerdicts map[siblingKey][]string

// siblingKey is a namespace with one of a Job's name, its CronJob's or JobSet's UID, and its series's name.
type siblingKey struct{ namespace, name, owner, series string }

// siblingKeysOf goes by the Job alone, because its CronJob's annotations may change while its verdict waits.
func siblingKeysOf(job *state.Job) (byName, bySeries siblingKey) {
	own := annotations.Merge(job.Annotations, nil)
	switch id := seriesOf(job, &own); {
	case IsJobSetChild(job) || id.kind == event.SeriesCronJob:
		bySeries = siblingKey{namespace: job.Namespace, owner: job.Owner.UID}
	case id.kind != event.SeriesJob:
		bySeries = siblingKey{namespace: job.Namespace, series: id.name}
	}
	return siblingKey{namespace: job.Namespace, name: job.Name}, bySeries
}

func (h pendingVerdicts) set(job *state.Job, isPending bool) {
	if len(h) == 0 && !isPending {
		return
	}
	byName, bySeries := siblingKeysOf(job)
	for _, key := range [...]siblingKey{byName, bySeries} {
		uids := slices.DeleteFunc(h[key], func(uid string) bool { return uid == job.UID })
		if isPending && key != (siblingKey{}) {
			uids = append(uids, job.UID)
		}
		h[key] = uids
		if len(uids) == 0 {
			delete(h, key)
		}
	}
}

// flushPredecessors ends the wait of the verdicts that must come before the events of job: that of
// a Job whose name it has taken, those of its series, whose streak its success ends, and those that its JobSet has restarted after.
func (d *JobDetector) flushPredecessors(job *state.Job, now time.Time) (notices []event.Notice) {
	if len(d.pending) == 0 {
		return nil
	}
	byName, bySeries := siblingKeysOf(job)
	var uids []string
	if !slices.Contains(d.pending[byName], job.UID) {
		uids = slices.Clone(d.pending[byName])
	}
	for _, uid := range d.pending[bySeries] {
		if entry := d.State.Jobs[uid]; entry != nil && !slices.Contains(uids, uid) && (d.mustPrecede(entry.Job, job) || isRestartOf(job, entry.Job)) {
			uids = append(uids, uid)
		}
	}
	for _, uid := range uids {
		if entry := d.State.Jobs[uid]; entry != nil && uid != job.UID {
			notices = append(notices, d.evaluate(entry, &observation{job: entry.Job, gone: entry.Gone || entry.Job.Name == job.Name, fromMemory: true, noWait: true, successor: job, now: now})...)
		}
	}
	return notices
}

// mustPrecede reports whether the waiting verdict of earlier must go out before that of job, which is of the same series.
func (d *shared) mustPrecede(earlier, job *state.Job) bool {
	// A JobSet's Jobs run side by side, so that the success of one says nothing of another's failure.
	if job.Ending == nil || IsJobSetChild(job) {
		return false
	}
	hasSucceeded := job.Ending.Outcome == event.OutcomeSucceeded
	if earlier.Ending == nil || earlier.Ending.Outcome != event.OutcomeSucceeded {
		return hasSucceeded
	}
	if !d.mayWantResult(earlier) && !d.reportsAll {
		return true
	}
	// That would cost earlier what someone has asked for. It is worth it only to keep an old success from ending the streak of a newer failure.
	return !hasSucceeded && job.Ending.At.Sub(earlier.Ending.At) > causeWait
}
