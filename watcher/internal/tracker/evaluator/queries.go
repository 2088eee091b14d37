package evaluator

import (
	"time"

	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Activity says what an unfinished Job is doing now. Progress is nil if there is none.
func (e *Evaluator) Activity(uid string, now time.Time) (doing string, progress *event.Progress) {
	seen := rules.Observation{Sighting: rules.Sighting{Job: &state.Job{}, FromMemory: true}, Now: now}
	if entry := e.roster.Get(uid); entry != nil {
		seen.Job = entry.Job
	}
	e.complete(&seen)
	return rules.Activity(&seen)
}

// WhyUnreported says what would keep the Job's events from being sent under scope, or is empty. ReportsAll makes no difference to it.
func (e *Evaluator) WhyUnreported(job *state.Job, scope *state.Scope) string {
	switch effective := e.series.AnnotationsOf(job); {
	case workload.IsOldNews(job):
		return "it had ended before it was created, as what is restored or synced has"
	case effective.Ignored():
		return "it, its Pod template or its CronJob has the annotation " + annotations.Prefix + "ignore"
	case scope.Covers(job.Namespace, job.Labels):
		return ""
	case scope.Exclude.Match(job.Namespace):
		return "watch.excludeNamespaces covers its namespace"
	case scope.Selects(job.Labels):
		return "its namespace is not in watch.namespaces"
	}
	return "its labels do not match watch.selector"
}

// JobProblems lists the invalid annotations of a Job that is reported.
func (e *Evaluator) JobProblems(job *state.Job) []annotations.Invalid {
	effective := e.annotationsOf(job)
	if effective == (annotations.Effective{}) || !e.covers(job, &effective) {
		return nil
	}
	bad := effective.Check(job.Containers, &e.opts.Settings)
	if effective.SuccessWithin != "" && !e.series.IsCronJobRun(job) {
		bad = append(bad, annotations.Invalid{Value: scrub.Name(effective.SuccessWithin), Problem: annotations.OutsideCronJob})
	}
	return bad
}

// HintsOf returns what the Job's annotations, and its CronJob's, ask of the sinks.
func (e *Evaluator) HintsOf(job *state.Job) event.Hints { return new(e.annotationsOf(job)).Hints() }

// CronJobProblems lists the invalid annotations of a CronJob that is reported, and says why no run of it can ever be due, if that is so.
func (e *Evaluator) CronJobProblems(uid string) (bad []annotations.Invalid, schedule string) {
	return e.series.AnnotationProblems(uid), e.series.ScheduleProblem(uid)
}

// Gauges returns what the metrics show of each series.
func (e *Evaluator) Gauges(now time.Time) []series.Gauges { return e.series.Gauges(e.board, now) }

// CountUnfinished counts the reported Jobs in a saved state that have no verdict yet.
func CountUnfinished(saved state.State) (count int) {
	if saved.Scope == nil {
		return 0
	}
	e := New(saved, Options{Scope: saved.Scope}, time.Time{})
	for _, entry := range e.roster.All() {
		if entry.Verdict == nil && e.reports(entry.Job) {
			count++
		}
	}
	return count
}

// Deletion is the job.deleted of a Job that was not followed.
func Deletion(cluster string, job *state.Job, now time.Time) event.Event {
	everything, _ := state.NewScope(nil, nil, "")
	e := New(state.State{}, Options{Cluster: cluster, Scope: everything, ReportsAll: true}, now)
	events := e.ObserveJob(state.WatchOn(job.Kind(), ""), k8swatch.Deleted, job, now).Events
	return events[len(events)-1].Event
}
