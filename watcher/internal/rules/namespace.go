package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// A namespace is read only when its work is in trouble. A watch would need a right for the whole cluster, which an install with Roles lacks.
const (
	// An answer of this age is still good, because Kubernetes waits 5 s before it deletes anything in a namespace.
	namespaceFreshness = 2 * time.Second
	namespaceRetention = time.Hour
)

// Namespace is what a lookup has shown. The zero value also stands for one that could not be read.
type Namespace struct {
	// IsDeleted means that it is being deleted, or is gone. DeletedAt is when that began, and zero once it is gone.
	IsDeleted bool
	DeletedAt time.Time
}

type namespaceStatus struct {
	Namespace
	checkedAt time.Time
	// waiting holds the UIDs of the Jobs and CronJobs that wait for the lookup that is under way.
	waiting []string
}

// takes reports whether an object that was created at this time goes with the namespace. A later one is in another of its name.
func (n *namespaceStatus) takes(createdAt time.Time) bool {
	return n != nil && n.IsDeleted && !createdAt.After(n.checkedAt)
}

// isKnownAt reports whether the answer holds for that time.
func (n *namespaceStatus) isKnownAt(at time.Time) bool {
	return n != nil && !n.checkedAt.Before(at.Add(-namespaceFreshness))
}

func (l *lookups) askAbout(namespace, uid string) {
	status := cmp.Or(l.namespaces[namespace], &namespaceStatus{})
	if len(status.waiting) == 0 {
		l.untaken = append(l.untaken, Lookup{Namespace: namespace})
	}
	status.waiting, l.namespaces[namespace] = append(status.waiting, uid), status
}

// ObserveNamespace takes the answer to a lookup, and runs the rules that have waited for it.
func (d *LookupDetector) ObserveNamespace(name string, answer Namespace, now time.Time) (notices []event.Notice) {
	all := d.lookups.namespaces
	before := cmp.Or(all[name], &namespaceStatus{})
	maps.DeleteFunc(all, func(_ string, n *namespaceStatus) bool {
		return len(n.waiting) == 0 && now.Sub(n.checkedAt) > namespaceRetention
	})
	all[name] = &namespaceStatus{Namespace: answer, checkedAt: now}
	isDone := map[string]bool{}
	for _, uid := range before.waiting {
		if !isDone[uid] {
			isDone[uid] = true
			notices = append(notices, d.jobs.reevaluate(uid, now)...)
			notices = append(notices, d.jobs.cronJobs.evaluate(uid, now)...)
		}
	}
	return notices
}

// awaitsNamespace reports whether a Pod of the Job has been deleted, and it is not yet known whether its namespace is why.
func (s *observation) awaitsNamespace() bool {
	deletion := s.history.latest((*state.FailedAttempt).IsDeletion)
	return deletion != nil && !s.job.IsPaused() && !s.namespace.takes(s.job.CreatedAt) && !s.namespace.isKnownAt(deletion.SeenAt)
}

func isAlarm(found finding) bool {
	return found.eventType == event.JobStuck || found.eventType == event.JobOverdue || found.eventType == event.CronJobMissed || found.eventType == event.CronJobStale
}

// unlessNamespaceGoes holds a rule's alarm back until the namespace has been looked up, and makes it no trouble if that is being deleted.
func unlessNamespaceGoes(alarm rule) rule {
	return func(known jobMemory, seen *observation) (jobMemory, outcome) {
		next, result := alarm(known, seen)
		switch {
		case !slices.ContainsFunc(result.findings, isAlarm), seen.isAskedAbout:
		case seen.namespace.takes(seen.job.CreatedAt):
			result.findings[0].severity, result.findings[0].remark = event.SeverityInfo, diagnose.NamespaceDeleted
		case !seen.namespace.isKnownAt(seen.now):
			return known, outcome{awaitsNamespace: true}
		}
		return next, result
	}
}

// qualifyNamespaceDeleted makes it no trouble that a Job has not succeeded, if the deletion of its namespace is why.
func qualifyNamespaceDeleted(found *finding, seen *observation, ending *state.Ending) {
	if ending.Outcome == event.OutcomeSucceeded || !seen.namespace.takes(seen.job.CreatedAt) {
		return
	}
	if ending.Outcome == event.OutcomeFailed {
		cause, deletedAt := findRootCause(seen, ending), seen.namespace.DeletedAt
		failedFirst := !cmp.Or(seen.job.Decided, ending).At.After(deletedAt)
		failedByItself := ending.Reason == batchv1.JobReasonDeadlineExceeded || cause == nil || !cause.IsDeletion()
		if failedFirst || deletedAt.IsZero() && failedByItself {
			return
		}
	}
	found.severity, found.explanation = event.SeverityInfo, new(diagnose.ExplainNamespaceDeleted(seen.history.latest((*state.FailedAttempt).IsDeletion)))
}
