package evaluator

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// pendingVerdicts finds the Jobs whose verdicts wait for their cause or result, by what they share with a Job that may follow them.
type pendingVerdicts map[siblingKey][]string

// siblingKey is a namespace with one of a Job's kind and name, its CronJob's or JobSet's UID, and its series's kind and name.
type siblingKey struct{ namespace, name, owner, series string }

// siblingKeysOf goes by the Job alone, because its CronJob's annotations may change while its verdict waits.
func siblingKeysOf(job *state.Job) (byName, bySeries siblingKey) {
	own := annotations.Merge(job.Annotations, nil)
	switch id := series.Of(job, &own); {
	case job.Parent != nil:
	case workload.IsJobSetChild(job) || id.Kind == event.SeriesCronJob:
		bySeries = siblingKey{namespace: job.Namespace, owner: job.Owner.UID}
	case id.Kind != event.SeriesJob:
		bySeries = siblingKey{namespace: job.Namespace, series: string(id.Kind) + "/" + id.Name}
	}
	return siblingKey{namespace: job.Namespace, name: job.Kind() + job.Name}, bySeries
}

func (p pendingVerdicts) set(job *state.Job, isPending bool) {
	if len(p) == 0 && !isPending {
		return
	}
	byName, bySeries := siblingKeysOf(job)
	for _, key := range [...]siblingKey{byName, bySeries} {
		uids := slices.DeleteFunc(p[key], func(uid string) bool { return uid == job.UID })
		if isPending && key != (siblingKey{}) {
			uids = append(uids, job.UID)
		}
		p[key] = uids
		if len(uids) == 0 {
			delete(p, key)
		}
	}
}

// flushPredecessors ends the wait of the verdicts that must come before the events of job: that of
// a Job whose name it has taken, those of its series, whose streak its success ends, and those that its JobSet has restarted after.
func (e *Evaluator) flushPredecessors(out *Output, job *state.Job, now time.Time) {
	if len(e.pending) == 0 {
		return
	}
	byName, bySeries := siblingKeysOf(job)
	var uids []string
	if !slices.Contains(e.pending[byName], job.UID) {
		uids = slices.Clone(e.pending[byName])
	}
	for _, uid := range e.pending[bySeries] {
		if entry := e.roster.Get(uid); entry != nil && !slices.Contains(uids, uid) && e.mustPrecede(entry.Job, job) {
			uids = append(uids, uid)
		}
	}
	for _, uid := range uids {
		if entry := e.roster.Get(uid); entry != nil && uid != job.UID {
			isGone := entry.Gone || entry.Job.Name == job.Name && entry.Job.Kind() == job.Kind()
			e.evaluate(out, entry, rules.Sighting{Job: entry.Job, Gone: isGone, FromMemory: true, NoWait: true, Successor: job}, now)
		}
	}
}

// mustPrecede reports whether the waiting verdict of earlier must go out before the events of job, which is of the same series.
func (e *Evaluator) mustPrecede(earlier, job *state.Job) bool {
	// A JobSet's Jobs run side by side, so that the success of one says nothing of another's failure.
	if workload.IsJobSetChild(job) {
		return workload.IsRestartOf(job, earlier)
	}
	if job.Ending == nil {
		return false
	}
	// Jobs with one generateName often run side by side too, and the cause of a failure is worth more than their order.
	own := annotations.Merge(job.Annotations, nil)
	kind := series.Of(job, &own).Kind
	if isGenerated := kind == event.SeriesGenerated || job.Workload != nil && string(kind) == job.Noun(); isGenerated && earlier.Ending != nil && job.CreatedAt.Before(earlier.Ending.At) {
		return false
	}
	hasSucceeded := job.Ending.Outcome == event.OutcomeSucceeded
	if earlier.Ending == nil || earlier.Ending.Outcome != event.OutcomeSucceeded {
		return hasSucceeded
	}
	if isAskedFor := e.opts.ReportsAll || e.mayWantResult(earlier, new(e.annotationsOf(earlier))); !isAskedFor {
		return true
	}
	// That would cost earlier what someone has asked for. It is worth it only to keep an old success from ending the streak of a newer failure.
	return !hasSucceeded && job.Ending.At.Sub(earlier.Ending.At) > rules.CauseWait
}
