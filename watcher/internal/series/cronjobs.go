package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// CronJobDetector follows CronJobs, and runs the rules about their runs as a series (cronjob_rule_*.go).
type CronJobDetector struct {
	*shared
	live map[string]*liveCronJob // by UID
}

// get joins what is stored of a CronJob to what this leader has seen of it.
func (d *CronJobDetector) get(uid string) (CronJob, bool) {
	stored, found := d.State.CronJobs[uid]
	return CronJob{stored, d.live[uid]}, found
}

// Observe takes a CronJob's present state, with GoneAt set if it has been deleted.
// It also reports whether the change is worth a commit of its own.
func (d *CronJobDetector) Observe(seen CronJob, now time.Time) (notices []event.Notice, urgent bool) {
	d.interner.CronJob(&seen.CronJob)
	uid := seen.live.uid
	before, _ := d.get(uid)
	runs := before.Runs
	if before.Name == "" {
		runs, notices = d.takeName(seen, runs, now)
	}
	runs.CreatedAt, runs.SucceededAt = cmp.Or(runs.CreatedAt, seen.live.createdAt), clock.Later(seen.SucceededAt, runs.SucceededAt)
	// Edits that were not seen one by one may have suspended it for a while.
	isRescheduled := seen.ScheduleSpec != before.ScheduleSpec || seen.Generation > before.Generation+1
	if isRescheduled {
		runs.Since = now
	}
	if isRescheduled || !seen.live.scheduledAt.Before(runs.MissedAt) {
		runs.MissedAt = time.Time{}
	}
	seen.Runs = runs
	if annotations.Merge(seen.Annotations, nil) == annotations.Merge(before.Annotations, nil) {
		seen.Annotations = before.Annotations
	} else if before.live != nil {
		d.recheckRuns(uid, now)
	}
	// A record that stays the same spares the ledger the write of a shard.
	if before.Template != nil && maps.Equal(seen.Template.Labels, before.Template.Labels) && seen.effective() == before.effective() {
		seen.Template = before.Template
	}
	if before.live != nil && seen.ScheduleSpec == before.ScheduleSpec {
		seen.live.schedule, seen.live.scheduleProblem = before.live.schedule, before.live.scheduleProblem
	} else {
		seen.live.schedule, seen.live.scheduleProblem = parseSchedule(seen.ScheduleSpec, d.settings.TimeZone, now)
	}
	d.live[uid] = seen.live
	return append(notices, d.update(uid, before.CronJob, seen.CronJob, now)...), isRescheduled || seen.Template != before.Template
}

// update stores a CronJob, and reports what has been done to it.
func (d *CronJobDetector) update(uid string, before, seen state.CronJob, now time.Time) []event.Notice {
	d.State.CronJobs[uid] = seen
	d.timers.set(uid, now)
	if !d.covers(CronJob{CronJob: seen}) {
		return nil
	}
	return d.describeAll(uid, lifecycle(before, seen), now)
}

func (d *CronJobDetector) recheckRuns(cronJobUID string, now time.Time) {
	for uid, entry := range d.State.Jobs {
		if entry.Job.Owner != nil && entry.Job.Owner.UID == cronJobUID {
			d.timers.set(uid, now)
		}
	}
}

// Listed takes all the CronJobs that the watch on namespace sees.
func (d *CronJobDetector) Listed(namespace string, listed []CronJob, now time.Time) (notices []event.Notice, urgent bool) {
	isListed := map[string]bool{}
	for _, cronJob := range listed {
		isListed[cronJob.live.uid] = true
	}
	for _, uid := range slices.Sorted(maps.Keys(d.State.CronJobs)) {
		if !isListed[uid] && watches(namespace, d.State.CronJobs[uid].Namespace) {
			notices = append(notices, d.markGone(uid, now)...)
		}
	}
	for _, cronJob := range listed {
		more, isUrgent := d.Observe(cronJob, now)
		notices, urgent = append(notices, more...), urgent || isUrgent
	}
	return notices, urgent
}

// covers says whether the events about a CronJob are sent, also once it is gone.
func (d *CronJobDetector) covers(cronJob CronJob) bool {
	effective := cronJob.effective()
	return cronJob.Template != nil && d.State.Scope.Covers(cronJob.Namespace, cronJob.Template.Labels) && !effective.Ignored()
}

// Reports says whether the CronJob is there, and its runs would be reported.
func (d *CronJobDetector) Reports(uid string) bool {
	cronJob, _ := d.get(uid)
	return cronJob.live != nil && cronJob.GoneAt.IsZero() && d.covers(cronJob)
}

// ScheduleProblem says why no run of a reported CronJob can ever be due, or is empty.
func (d *CronJobDetector) ScheduleProblem(seen CronJob) string {
	if cronJob, _ := d.get(seen.live.uid); d.Reports(seen.live.uid) && !cronJob.Suspended {
		return cronJob.live.scheduleProblem
	}
	return ""
}

// AnnotationProblems lists a reported CronJob's invalid annotations that matter even if it never runs. Its runs show the others.
func (d *CronJobDetector) AnnotationProblems(seen CronJob) []annotations.Invalid {
	if !d.Reports(seen.live.uid) {
		return nil
	}
	all := seen.effective()
	own := annotations.Effective{SuccessWithin: all.SuccessWithin, Series: all.Series, MuteUntil: all.MuteUntil, Unknown: all.Unknown}
	return own.Check(nil, &d.settings)
}

// evaluate runs the rules that wait for a time, and forgets a CronJob that is long gone.
func (d *CronJobDetector) evaluate(uid string, now time.Time) []event.Notice {
	cronJob, found := d.get(uid)
	if !found {
		return nil
	}
	var miss, staleness outcome
	namespace := d.lookups.namespaces[cronJob.Namespace]
	isGoing := namespace.takes(cronJob.existedAt())
	if feeds := d.feeds[d.watchOf(cronJob.Namespace)]; feeds.states[CronJobFeed] == Current {
		isReported := d.Reports(uid)
		if isReported {
			cronJob.Runs, miss = missed(cronJob, d.warnings[uid], d.settings.MissedAfter, feeds, now)
		}
		if !isGoing && (isReported || d.isAwaited(uid, cronJob)) { // a promise ends with its namespace
			cronJob.Runs, staleness = d.stale(uid, cronJob, feeds, now)
		}
		if !isGoing && !namespace.isKnownAt(now) && slices.ContainsFunc(slices.Concat(miss.findings, staleness.findings), isAlarm) {
			d.lookups.askAbout(cronJob.Namespace, uid)
			return nil
		}
		d.State.CronJobs[uid] = cronJob.CronJob
	}
	if isGoing && len(miss.findings) > 0 {
		found := &miss.findings[0]
		found.severity, found.Reason, found.Message = event.SeverityInfo, diagnose.ReasonNamespaceDeleted, diagnose.NamespaceDeleted
	}
	notices := append(d.describeAll(uid, miss, now), d.describeAll(uid, staleness, now)...)
	forgetAt := d.forgetAt(uid, cronJob, isGoing)
	if forgetAt.IsZero() || now.Before(forgetAt) {
		d.timers.set(uid, clock.EarlierSet(forgetAt, clock.EarlierSet(miss.recheckAt, staleness.recheckAt)))
	} else {
		d.forget(uid, cronJob)
	}
	return notices
}
