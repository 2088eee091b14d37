package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// JobDetector follows Jobs, and runs the rules about one Job (job_rule_*.go) whenever it, its Pods or the time move on.
type JobDetector struct {
	*shared
	pods     *podStore
	cronJobs *CronJobDetector
	requests *logRequests
	pending  pendingVerdicts
	waits    map[string]waits // by UID, for the few Jobs that have any
}

// Observe takes a change from the watch on namespace.
func (d *JobDetector) Observe(namespace string, change watch.EventType, job *state.Job, now time.Time) (notices []event.Notice) {
	if change == watch.Deleted {
		job = endedAsDecided(job)
	} else if job.Ending == nil {
		d.interner.Job(job)
	}
	seen := &observation{job: job, gone: change == watch.Deleted, now: now}
	switch entry := d.State.Jobs[job.UID]; {
	case entry != nil || change == watch.Added:
		notices = d.evaluate(entry, seen)
	case change == watch.Deleted:
		notices = d.evaluate(alreadyReported(job), seen)
	}
	d.advance(namespace, job.Version, job.CreatedAt)
	return notices
}

// alreadyReported stands for a Job that is not tracked: it has had its verdict, or finished before the first start.
func alreadyReported(job *state.Job) *state.TrackedJob {
	return &state.TrackedJob{Job: job, Reported: state.Reported{Verdict: cmp.Or(job.Ending, &state.Ending{Outcome: event.OutcomeUnknown})}}
}

// reevaluate runs the rules on a Job as it was last seen, if it is tracked.
func (d *JobDetector) reevaluate(uid string, now time.Time) []event.Notice {
	entry := d.State.Jobs[uid]
	if entry == nil {
		return nil
	}
	return d.evaluate(entry, &observation{job: entry.Job, gone: entry.Gone, fromMemory: true, now: now})
}

// evaluate runs the rules and stores the Job, whose entry is nil if it is new.
// The rules run for unreported Jobs too, and only their events are dropped.
func (d *JobDetector) evaluate(entry *state.TrackedJob, seen *observation) []event.Notice {
	var known jobMemory
	if entry != nil {
		seen.job, seen.before, known = keepingStart(seen.job, entry.Job), entry.Job, jobMemory{entry.Reported, d.waits[entry.Job.UID]}
	}
	job := seen.job
	notices := d.flushPredecessors(job, seen.now)
	namespace := d.watchOf(job.Namespace)
	seen.annotations, seen.history, seen.feeds, seen.settings, seen.warnings = d.annotationsOf(job), d.pods.get(job.UID), d.feeds[namespace], &d.settings, d.warnings
	if seen.feeds.states[PodFeed] == Refused {
		seen.history.Unfinished = nil // they may long have moved on
	}
	seen.ignored = seen.annotations.Ignored() || !d.State.Scope.Covers(job.Namespace, job.Labels) || !seen.fromMemory && isHistory(d.State.Cursors[namespace], job, entry != nil)
	seen.isAskedAbout, seen.series = d.reportsAll, seriesOf(job, &seen.annotations)
	seen.usual, seen.mayWantResult = d.usualOf(seen), d.mayWantResultGiven(job, &seen.annotations)
	seen.namespace, seen.ranBefore, seen.stall = d.lookups.namespaces[job.Namespace], known.RanFor, seen.stallOf(known)
	if !seen.mayWantResult {
		d.pods.dropResult(job.UID)
	}
	hadVerdict := known.Verdict != nil

	known, result := apply(known, seen)
	d.store(job, known, result.recheckAt)
	d.requests.request(known, seen)
	if seen.ignored {
		return notices
	}
	if result.awaitsNamespace {
		d.lookups.askAbout(job.Namespace, job.UID)
	}
	if known.Verdict == nil {
		d.lookups.request(seen)
	}
	for _, found := range result.findings {
		notices = d.publish(notices, found, known, seen)
	}
	if !hadVerdict {
		d.noteJobSetEnding(seen)
		d.cronJobs.noteRunEnding(seen)
	}
	return notices
}

// publish counts a finding in the Job's series, and appends its event and those about the CronJob that follow from it.
func (d *JobDetector) publish(notices []event.Notice, found finding, known jobMemory, seen *observation) []event.Notice {
	qualifyDuration(&found, known, seen)
	d.qualifyForJobSet(&found, seen)
	d.cronJobs.qualifyReplaced(&found, seen)
	ofCronJob := d.cronJobs.countRun(found, seen)
	found.results = d.countInSeries(found, seen)
	notices = append(notices, d.describe(found, seen))
	for _, followUp := range ofCronJob.findings {
		followUp.results = found.results
		notices = append(notices, d.cronJobs.describeAfterRun(followUp, seen))
	}
	return notices
}

func (d *JobDetector) store(job *state.Job, known jobMemory, recheckAt time.Time) {
	d.timers.set(job.UID, recheckAt)
	d.pending.set(job, known.Verdict == nil && job.Ending != nil)
	delete(d.State.Finished, job.UID)
	delete(d.waits, job.UID)
	if known.Verdict != nil {
		d.pods.dropHistory(job.UID)
	}
	if known.Verdict == nil || known.Verdict.Outcome == event.OutcomeAborted && !known.Gone {
		// An entry that stays the same spares the ledger the write of a shard.
		if before := d.State.Jobs[job.UID]; before == nil || before.Reported != known.Reported || !isSameVersion(before.Job, job) {
			d.State.Jobs[job.UID] = &state.TrackedJob{Job: job, Reported: known.Reported}
		}
		if known.waits != (waits{}) {
			d.waits[job.UID] = known.waits
		}
		return
	}
	delete(d.State.Jobs, job.UID)
	if !known.Gone && isRecent(d.State.Cursors[d.watchOf(job.Namespace)], job.CreatedAt) {
		d.State.Finished[job.UID] = state.Finished{Namespace: job.Namespace, CreatedAt: job.CreatedAt}
	}
}

func (d *JobDetector) advance(namespace, version string, created time.Time) {
	cursor := d.State.Cursors[namespace]
	cursor.Version = version
	cursor.Earlier = slices.DeleteFunc(slices.Clone(cursor.Earlier), func(e state.EarlierScope) bool { return isPassed(e, version) })
	if created.After(cursor.Newest) {
		cursor.Newest = created
		maps.DeleteFunc(d.State.Finished, func(_ string, f state.Finished) bool {
			return watches(namespace, f.Namespace) && !isRecent(cursor, f.CreatedAt)
		})
		for uid, history := range d.State.Pods {
			if _, isTracked := d.State.Jobs[uid]; !isTracked && watches(namespace, history.Namespace) && !isRecent(cursor, history.CreatedAt) {
				d.pods.dropHistory(uid)
			}
		}
	}
	d.State.Cursors[namespace] = cursor
}

// Reports says whether the Job's events are sent.
func (d *JobDetector) Reports(job *state.Job) bool {
	effective := d.annotationsOf(job)
	return d.State.Scope.Covers(job.Namespace, job.Labels) && !effective.Ignored()
}
