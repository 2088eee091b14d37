package detect

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// Ask makes a new Known answer for the Jobs that it is shown: nothing about them is history, and none is ignored.
func (k *Known) Ask() {
	k.isAsked = true
	for namespace := range k.Cursors {
		k.Cursors[namespace] = Cursor{}
	}
}

// Deletion is the job.deleted of a Job that was not followed.
func Deletion(cluster string, job *Job, now time.Time) event.Event {
	seen, entry := &sighting{job: job, gone: true, now: now}, alreadyTold(job)
	_, result := deleted(entry.said, seen)
	found := result.findings[0]
	found.verdict = entry.Verdict
	return (&Known{term: term{cluster: cluster}}).describe(found, seen).Event
}

// WhyUnreported says what keeps the Job's events from being sent, or is empty. Ask makes no difference to it.
func (k *Known) WhyUnreported(job *Job, scope *Scope) string {
	cronJob, _ := k.cronJobOf(job)
	switch wishes := job.over(cronJob.Wishes); {
	case wishes.ignores():
		return "it, its Pod template or its CronJob has the annotation " + annotationPrefix + "ignore"
	case scope.covers(job.Namespace, job.Labels):
		return ""
	case scope.spec.Exclude.Match(job.Namespace):
		return "watch.excludeNamespaces covers its namespace"
	case scope.selector.Matches(labels.Set(job.Labels)):
		return "its namespace is not in watch.namespaces"
	}
	return "its labels do not match watch.selector"
}

// Glimpse says what an unfinished Job is doing now, with no grace period or throttle. Progress is nil if there is none.
func (k *Known) Glimpse(uid string) (doing string, progress *event.Progress) {
	job, work := &Job{}, k.workOf(uid)
	if entry := k.Roster[uid]; entry != nil {
		job = entry.Job
	}
	if work.Printed != nil {
		progress = new(work.Printed.Progress)
	} else if job.Completions != nil && *job.Completions > 1 {
		progress = &event.Progress{Done: int64(job.Succeeded), Total: int64(*job.Completions)}
	}
	seen := sighting{job: job, work: work, wishes: k.wishesOf(job), settings: &k.settings, warnings: k.warnings}
	return seen.doing(), progress
}

func (s *sighting) doing() string {
	if s.job.isPaused() {
		return "suspended"
	}
	if refusal := s.refusal(); refusal != nil {
		return refusal.Explain(diagnose.Pod{}).Sentence
	}
	working := 0
	for i := range s.work.Pods {
		pod := &s.work.Pods[i]
		if holdUp := s.holdUpOf(pod); holdUp != "" {
			return holdUp
		}
		if pod.IsWorking() && !pod.Busy.Backoff {
			working++
		}
	}
	hasNoPods := len(s.work.Pods) == 0
	switch {
	case working > 1:
		return fmt.Sprintf("running in %d Pods", working)
	case working == 1, hasNoPods && s.work.CreatedAt.IsZero() && s.job.Active > 0:
		return "running"
	case s.work.latest(func(f *Failure) bool { return f.Retry == 0 && !f.isStop() }) != nil:
		return "an attempt has failed"
	case hasNoPods && !s.work.FinishedAt.IsZero():
		return "running"
	}
	return "starting"
}

// holdUpOf is empty unless the Pod has a hung sidecar, or waits with an error on record.
func (s *sighting) holdUpOf(pod *diagnose.Pod) string {
	if b, found := s.sidecarBlockage(pod, 0); found {
		return b.explain().Sentence
	}
	_, hasWarning := s.warnings[pod.UID]
	if b, found := s.podBlockage(pod, 0, false); found && !pod.Stopping && (hasWarning || pod.Trouble.Reason != "") {
		return b.explain().Sentence
	}
	return ""
}
