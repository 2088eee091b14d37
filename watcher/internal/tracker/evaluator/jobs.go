package evaluator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/roster"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// ObserveJob takes a change from a watch on Jobs, or on the runs of another kind.
func (e *Evaluator) ObserveJob(watch string, change k8swatch.EventType, job *state.Job, now time.Time) (out Output) {
	seen := rules.Sighting{Job: job, Gone: change == k8swatch.Deleted}
	if seen.Gone {
		seen.Job = workload.EndedAsDecided(job)
	}
	entry, isNews := e.roster.Get(job.UID), change == k8swatch.Added
	if entry == nil && !isNews {
		seen.Job, isNews = e.roster.Recognize(seen.Job)
	}
	switch {
	case entry != nil || isNews:
		e.evaluate(&out, entry, seen, now)
	case seen.Gone:
		e.evaluate(&out, alreadyReported(seen.Job), seen, now)
	default:
		e.roster.Remark(seen.Job)
		if e.board != nil {
			e.showFinished(job)
			e.commit(&out, nil, now)
		}
	}
	e.advance(watch, job.Version, job.CreatedAt)
	out.Urgent = out.Urgent || isNews && e.reports(job)
	return out
}

// alreadyReported stands for a Job that is not tracked: it has had its verdict, or finished before the first start.
func alreadyReported(job *state.Job) *state.TrackedJob {
	return &state.TrackedJob{Job: job, Reported: state.Reported{Verdict: cmp.Or(job.Ending, &state.Ending{Outcome: event.OutcomeUnknown})}}
}

// Resume takes the server's present version, as a watch on Jobs goes on from its cursor.
func (e *Evaluator) Resume(watch, present string) Output {
	return Output{Urgent: e.roster.DateScopeChange(watch, present)}
}

// Reread takes a page of the list that a cursor with Reread asks for. No rule runs until the feeds have caught up.
func (e *Evaluator) Reread(page []*state.Job) { e.roster.Reread(page) }

// FinishRereading follows the last page.
func (e *Evaluator) FinishRereading(watch string, now time.Time) Output {
	kind, _ := state.SplitWatch(watch)
	described, _ := e.opts.Scope.Kind(kind)
	e.roster.FinishRereading(watch, described.Digest)
	if kind != "" { // the alarms about Jobs have waited for it, and no rule about a workload has
		e.timers.setAllJobs(watch, now)
	}
	return Output{Urgent: true}
}

// ObserveAbsence takes it that the cluster does not have the kind of a watch, and so none of its objects.
func (e *Evaluator) ObserveAbsence(watch string, now time.Time) Output {
	out := e.ListJobs(watch).Finish("", nil, now)
	e.roster.Reset(watch)
	return out
}

// advance moves the cursor, and forgets the Pods whose Job is now too old to be still to come.
func (e *Evaluator) advance(watch, version string, created time.Time) {
	if e.roster.Advance(watch, version, created) {
		e.pods.ForgetFunc(func(uid string, summary *state.PodSummary) bool {
			hasNoJob := e.roster.ByPodKey(uid) == nil && state.Shows(watch, summary.Kind, summary.Namespace)
			return hasNoJob && !e.roster.IsRecent(watch, summary.CreatedAt)
		})
	}
}

// JobListing gathers a list of Jobs, in place of a watch.
type JobListing struct {
	*roster.Listing
	evaluator *Evaluator
	watch     string
	survey    Survey
	// inTrouble holds, by UID, the Jobs that a condition is about. It has nil for one that the list has not shown.
	inTrouble map[string]*state.Job
}

// ListJobs starts a list. Nothing changes until it is finished.
func (e *Evaluator) ListJobs(watch string) JobListing {
	l := JobListing{e.roster.BeginListing(watch), e, watch, e.BeginSurvey(watch), map[string]*state.Job{}}
	if e.board != nil {
		for run := range e.board.Runs {
			if state.Shows(watch, state.KindName(run.APIVersion, run.Kind), run.Namespace) {
				l.inTrouble[run.UID] = nil
			}
		}
	}
	return l
}

// Add takes one page.
func (l JobListing) Add(page []*state.Job) {
	l.Listing.Add(page)
	if l.evaluator.board == nil {
		return
	}
	l.survey.Add(page)
	for _, job := range page {
		if _, found := l.inTrouble[job.UID]; found {
			l.inTrouble[job.UID] = job
		}
	}
}

// Unexplained returns the reported Jobs that are gone without a verdict, for a search of their Events.
func (l JobListing) Unexplained() (jobs []*state.Job) {
	for _, entry := range l.Vanished() {
		if isUnfinished(entry) && l.evaluator.reports(entry.Job) {
			jobs = append(jobs, entry.Job)
		}
	}
	return jobs
}

func isUnfinished(entry *state.TrackedJob) bool {
	return entry.Verdict == nil && entry.Job.Ending == nil
}

// Finish runs the rules on what was missed, and moves the cursor to version. attested holds, by UID, the endings that were found in Events.
func (l JobListing) Finish(version string, attested map[string]*state.Ending, now time.Time) Output {
	e, out := l.evaluator, Output{Urgent: true}
	for seen := range l.Missed(version, attested) {
		entry := e.roster.Get(seen.Job.UID)
		if isOnlyInEvents := entry == nil && seen.Vanished; isOnlyInEvents {
			seen.Job = e.series.Attribute(seen.Job)
		}
		e.evaluate(&out, entry, seen, now)
	}
	e.advance(l.watch, version, l.Newest())
	if e.board == nil {
		return out
	}
	for _, uid := range l.survey.count(now) {
		e.series.Show(uid, e.board)
		e.timers.set(uid, now)
	}
	for _, uid := range slices.Sorted(maps.Keys(l.inTrouble)) {
		if job := l.inTrouble[uid]; job != nil {
			e.showFinished(job)
		} else {
			e.board.SetGone(uid)
		}
	}
	e.commit(&out, nil, now)
	return out
}

// reviewJob runs the rules on a Job as it was last seen, if it is tracked. It also takes a PodKey.
func (e *Evaluator) reviewJob(out *Output, uid string, now time.Time) {
	if entry := e.roster.ByPodKey(uid); entry != nil {
		e.evaluate(out, entry, rules.Sighting{Job: entry.Job, Gone: entry.Gone, FromMemory: true}, now)
	}
}

// evaluate runs the rules on a Job, whose entry is nil if it is new, and carries out their result.
// The rules run for unreported Jobs too, and only their events are dropped.
func (e *Evaluator) evaluate(out *Output, entry *state.TrackedJob, sighting rules.Sighting, now time.Time) {
	if entry != nil && e.roster.IsSuperseded(entry.Job, sighting.Job) {
		e.evaluate(out, entry, rules.Sighting{Job: entry.Job, FromMemory: true, NoWait: true, Vanished: entry.Job.Ending == nil}, now)
		entry, sighting.Job = nil, workload.AsRerun(sighting.Job, entry.Job.Round())
	}
	var known rules.Memory
	seen := rules.Observation{Sighting: sighting, Now: now}
	if entry != nil {
		known = rules.Memory{Reported: entry.Reported, Waits: e.roster.Waits(entry.Job.UID)}
		seen.Job, seen.Before = workload.Continuing(seen.Job, entry.Job), entry.Job
	} else if seen.Job.Workload != nil && e.roster.PredatesScope(seen.Job, false) { // a mended description may yet show that it had ended
		seen.Job = workload.WithAge(seen.Job, true)
	}
	seen.Job = e.withParent(seen.Job, e.roster.Get(seen.Job.UID) == nil)
	if entry != nil && entry.Job.Parent != seen.Job.Parent { // which changes what it shares with others
		e.pending.set(entry.Job, false)
	}
	e.flushPredecessors(out, seen.Job, now)
	job := seen.Job
	id, isSent := e.complete(&seen)
	result := rules.Evaluate(known, seen)

	e.roster.Put(job, result.Memory)
	e.timers.set(job.UID, result.RecheckAt)
	e.pending.set(job, result.Memory.Verdict == nil && job.Ending != nil)
	if verdict := result.Memory.Verdict; verdict != nil {
		e.forgetPods(job, verdict)
	} else if !seen.MayWantResult {
		e.pods.ForgetResult(job.PodKey())
	}
	e.requests.ask(out, job, result.Needs)
	if result.Needs.Namespace {
		e.namespaces.ask(out, job.Namespace, job.UID)
	}
	e.tellFamily(&seen, &result)
	first, cronJobUID := len(out.Events), ""
	if isSent {
		cronJobUID = e.publish(out, id, &seen, &result)
	}
	if e.board != nil {
		e.alertOnJob(out, first, &seen, result.Memory, cronJobUID)
	}
	out.Urgent = out.Urgent || seen.Before != nil && seen.Before.Round().Fault != job.Round().Fault
}

// forgetPods keeps Pods that go by a label if they may be of the next run: that watch can be far ahead.
func (e *Evaluator) forgetPods(job *state.Job, verdict *state.Ending) {
	e.pods.Forget(job.UID)
	if key := job.PodKey(); key != job.UID && e.roster.ByPodKey(key) == nil && !e.pods.Get(key).CreatedAt.After(verdict.At) {
		e.pods.Forget(key)
	}
}

// complete fills in all that bears on the Job of seen. It returns its series, and whether its events are sent.
func (e *Evaluator) complete(seen *rules.Observation) (id event.SeriesKey, isSent bool) {
	job := seen.Job
	seen.Annotations = e.annotationsOf(job)
	id = series.Of(job, &seen.Annotations)
	isOldNews := workload.IsOldNews(job) && !e.opts.ReportsAll
	predatesScope := isOldNews || !seen.FromMemory && e.roster.PredatesScope(job, seen.Before != nil)
	isSent = !predatesScope && e.covers(job, &seen.Annotations)
	// A parent needs to know of its children's trouble, whatever labels they have.
	isNeededByParent := !predatesScope && job.Parent != nil && !seen.Annotations.Ignored() && e.ownerOf(job) != nil
	seen.Ignored = !isSent && !isNeededByParent
	seen.IsAskedAbout, seen.MayWantResult = e.opts.ReportsAll, e.mayWantResult(job, &seen.Annotations)
	seen.Pods, seen.Series, seen.Children = e.pods.Get(job.PodKey()), e.series.Around(id, job, seen.Now), e.childrenOf(job, seen.Now)
	seen.Namespace, seen.Feeds = e.namespaces[job.Namespace].Namespace, e.feeds[e.roster.WatchOf(job)]
	seen.AwaitsParent = e.awaitsParent(job)
	seen.Settings, seen.Warnings = &e.opts.Settings, e.warnings
	return id, isSent
}

// publish counts the findings in the Job's series, and puts out the event of each, with those about the CronJob that follow from it.
func (e *Evaluator) publish(out *Output, id event.SeriesKey, seen *rules.Observation, result *rules.Result) (cronJobUID string) {
	if seen.Job.Parent != nil {
		for _, found := range result.Findings {
			out.Events = append(out.Events, rules.Describe(e.opts.Cluster, found, seen, e.series.StandingOf(id, seen.Job, seen.Now)))
		}
		return ""
	}
	counted, cronJobUID := e.series.Count(id, seen, result)
	for i, found := range result.Findings {
		out.Events = append(out.Events, rules.Describe(e.opts.Cluster, found, seen, counted[i].Standing))
		out.Events = append(out.Events, counted[i].FollowUps...)
	}
	if cronJobUID != "" {
		e.timers.set(cronJobUID, seen.Now)
	}
	return cronJobUID
}

func (e *Evaluator) annotationsOf(job *state.Job) annotations.Effective {
	effective := e.series.AnnotationsOf(job)
	if e.opts.ReportsAll {
		effective.Ignore = ""
	}
	if speaker := e.speakerOf(job); speaker != job {
		effective.StuckAfter = cmp.Or(effective.StuckAfter, e.series.AnnotationsOf(speaker).StuckAfter)
	}
	return effective
}

// reports says whether the Job's events are sent.
func (e *Evaluator) reports(job *state.Job) bool { return e.covers(job, new(e.annotationsOf(job))) }

func (e *Evaluator) covers(job *state.Job, effective *annotations.Effective) bool {
	return e.opts.Scope.Covers(job.Namespace, job.Labels) && !effective.Ignored()
}

// mayWantResult reports whether the Job asks for its result. A command sees a run before its CronJob, which may yet ask for it.
func (e *Evaluator) mayWantResult(job *state.Job, effective *annotations.Effective) bool {
	if effective.Result != "" || !e.opts.ReportsAll {
		return effective.WantsResult()
	}
	feeds := e.feeds[e.roster.WatchOf(job)]
	return e.series.IsCronJobRun(job) && feeds.Of(rules.CronJobFeed) == rules.Behind
}
