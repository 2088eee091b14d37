package detect

import (
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Deletion is the job.deleted of a Job that was not followed.
func Deletion(cluster string, job *state.Job, now time.Time) event.Event {
	job, effective := endedAsDecided(job), annotations.Merge(job.Annotations, nil)
	seen, entry := &observation{job: job, gone: true, now: now, series: seriesOf(job, &effective)}, alreadyReported(job)
	_, result := deleted(jobMemory{Reported: entry.Reported}, seen)
	found := result.findings[0]
	found.verdict = entry.Verdict
	return (&shared{cluster: cluster}).describe(found, seen).Event
}

// WhyUnreported says what keeps the Job's events from being sent, or is empty. ReportAll makes no difference to it.
func (d *JobDetector) WhyUnreported(job *state.Job, scope *state.Scope) string {
	cronJob, _ := d.cronJobOf(job)
	switch effective := annotations.Merge(job.Annotations, cronJob.Annotations); {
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

// Activity says what an unfinished Job is doing now, with no grace period or throttle. Progress is nil if there is none.
func (d *JobDetector) Activity(uid string) (doing string, progress *event.Progress) {
	job, history := &state.Job{Template: &state.Template{}}, d.pods.get(uid)
	if entry := d.State.Jobs[uid]; entry != nil {
		job = entry.Job
	}
	if history.Printed != nil {
		progress = new(history.Printed.Progress)
	} else if job.Completions != nil && *job.Completions > 1 {
		progress = &event.Progress{Done: int64(job.Succeeded), Total: int64(*job.Completions)}
	}
	seen := observation{job: job, history: history, annotations: d.annotationsOf(job), settings: &d.settings, warnings: d.warnings}
	return seen.doing(), progress
}

func (s *observation) doing() string {
	if s.job.IsPaused() {
		return "suspended"
	}
	if refusal := s.refusal(); refusal != nil {
		return diagnose.ExplainWaiting(refusal, state.Pod{}).Sentence
	}
	working := 0
	for i := range s.history.Unfinished {
		pod := &s.history.Unfinished[i]
		if reason := s.whyBlocked(pod); reason != "" {
			return reason
		}
		if pod.IsWorking() && !pod.Busy.Backoff {
			working++
		}
	}
	hasNoPods := len(s.history.Unfinished) == 0
	switch {
	case working > 1:
		return fmt.Sprintf("running in %d Pods", working)
	case working == 1, hasNoPods && s.history.CreatedAt.IsZero() && s.job.Active > 0:
		return "running"
	case s.history.latest(func(f *state.FailedAttempt) bool { return f.Retry == 0 && !f.IsDeletion() }) != nil:
		return "an attempt has failed"
	case hasNoPods && !s.history.FinishedAt.IsZero():
		return "running"
	}
	return "starting"
}

// whyBlocked is empty unless the Pod has a hung sidecar, or waits with an error on record.
func (s *observation) whyBlocked(pod *state.Pod) string {
	if b, found := s.sidecarBlocker(pod, 0); found {
		return b.explain().Sentence
	}
	_, hasWarning := s.warnings[pod.UID]
	if b, found := s.podBlocker(pod, 0, false); found && !pod.Stopping && (hasWarning || pod.Waiting.Reason != "") {
		return b.explain().Sentence
	}
	return ""
}

// AnnotationProblems lists the invalid annotations of a Job that is reported.
func (d *JobDetector) AnnotationProblems(job *state.Job) []annotations.Invalid {
	effective := d.annotationsOf(job)
	if effective == (annotations.Effective{}) || effective.Ignored() || !d.State.Scope.Covers(job.Namespace, job.Labels) {
		return nil
	}
	bad := effective.Check(job.Containers, &d.settings)
	if _, isRun := d.cronJobOf(job); !isRun && effective.SuccessWithin != "" {
		bad = append(bad, annotations.Invalid{Value: scrub.Name(effective.SuccessWithin), Problem: annotations.OutsideCronJob})
	}
	return bad
}

// CountUnfinished counts the reported Jobs in a saved state that have no verdict yet.
func CountUnfinished(saved state.State) (count int) {
	jobs := JobDetector{shared: &shared{State: saved}}
	for _, entry := range saved.Jobs {
		if entry.Verdict == nil && jobs.Reports(entry.Job) {
			count++
		}
	}
	return count
}
