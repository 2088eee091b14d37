package evaluator

import (
	"time"

	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// ObserveCronJob takes a CronJob's present state, with GoneAt set if it has been deleted.
func (e *Evaluator) ObserveCronJob(seen workload.CronJob, now time.Time) Output {
	return e.follow(e.series.ObserveCronJob(seen, now), now)
}

// ObserveCronJobList takes all the CronJobs that a watch sees.
func (e *Evaluator) ObserveCronJobList(watch string, listed []workload.CronJob, now time.Time) Output {
	return e.follow(e.series.ObserveCronJobList(watch, listed, now), now)
}

// follow sets the timers of the CronJobs that have changed, and of the runs that this bears on.
func (e *Evaluator) follow(changes series.Changes, now time.Time) Output {
	for _, uid := range changes.Review {
		e.timers.set(uid, now)
	}
	for _, uid := range changes.Reannotated {
		for _, entry := range e.runsOf(uid) {
			e.timers.set(entry.Job.UID, now)
		}
	}
	out := Output{Events: changes.Events, Urgent: changes.Urgent}
	if e.board == nil {
		return out
	}
	e.take(out.Events, now)
	for _, uid := range changes.Review {
		e.series.Show(uid, e.board)
	}
	e.commit(&out, out.Events, now)
	return out
}

// reviewCronJob runs the rules on a CronJob as it was last seen, if it is known.
func (e *Evaluator) reviewCronJob(out *Output, uid string, now time.Time) {
	kind, namespace, found := e.series.PlaceOf(uid)
	if !found {
		return
	}
	around := series.Surroundings{
		Feeds: e.feeds[e.roster.WatchOn(kind, namespace)], Namespace: e.namespaces[namespace].Namespace, Refusal: e.warnings[uid],
		OldestRun: func() *state.Job { return e.oldestUnfinishedRun(uid) },
	}
	first, reviewed := len(out.Events), e.series.Review(uid, around, now)
	out.Events = append(out.Events, reviewed.Events...)
	e.timers.set(uid, reviewed.RecheckAt)
	if reviewed.AwaitsNamespace {
		e.namespaces.ask(out, namespace, uid)
	}
	if e.board != nil {
		e.alertOnCronJob(out, first, uid, state.WatchOn(kind, namespace), around, now)
	}
}

func (e *Evaluator) oldestUnfinishedRun(cronJobUID string) (oldest *state.Job) {
	for _, entry := range e.runsOf(cronJobUID) {
		isOlder := oldest == nil || entry.Job.CreatedAt.Before(oldest.CreatedAt)
		if isOlder && isUnfinished(entry) {
			oldest = entry.Job
		}
	}
	return oldest
}

// runsOf searches all the tracked Jobs for those of one CronJob.
func (e *Evaluator) runsOf(cronJobUID string) (entries []*state.TrackedJob) {
	for _, entry := range e.roster.All() {
		if e.series.OwnerUID(entry.Job) == cronJobUID {
			entries = append(entries, entry)
		}
	}
	return entries
}
