package rules

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// An answer of this age is still good, because Kubernetes waits 5 s before it deletes anything in a namespace.
const namespaceFreshness = 2 * time.Second

// Namespace is what a lookup has shown. One that could not be read counts as not deleted, and the zero Namespace has not been looked up.
// A namespace is read only before an alarm. A watch would need a right for the whole cluster, which an install with Roles lacks.
type Namespace struct {
	// IsDeleted means that it is being deleted, or is gone. DeletedAt is when that began, and zero once it is gone.
	IsDeleted            bool
	DeletedAt, CheckedAt time.Time
	// CreatedAt is zero unless it is there.
	CreatedAt time.Time
}

// Takes reports whether an object that was created at this time goes with the namespace. A later one is in another of its name.
func (n Namespace) Takes(createdAt time.Time) bool {
	return n.IsDeleted && !createdAt.After(n.CheckedAt)
}

// IsKnownAt reports whether the answer holds for that time.
func (n Namespace) IsKnownAt(at time.Time) bool {
	return !n.CheckedAt.Before(at.Add(-namespaceFreshness))
}

// awaitsNamespace reports whether a Pod of the Job has been deleted, and it is not yet known whether its namespace is why.
func (s *Observation) awaitsNamespace() bool {
	deletion := s.Pods.LastDeletion()
	isExplained := s.Job.IsPaused() || s.Namespace.Takes(s.Job.CreatedAt)
	return deletion != nil && !isExplained && !s.Namespace.IsKnownAt(deletion.SeenAt)
}

func isAlarm(found Finding) bool {
	return found.Type == event.JobStuck || found.Type == event.JobOverdue
}

// unlessNamespaceGoes delays a rule's alarm until the namespace has been looked up, and lowers its severity if that is being deleted.
func unlessNamespaceGoes(alarm rule) rule {
	return func(known Memory, seen *Observation) (Memory, outcome) {
		next, result := alarm(known, seen)
		switch {
		case !slices.ContainsFunc(result.findings, isAlarm), seen.IsAskedAbout:
		case seen.Namespace.Takes(seen.Job.CreatedAt):
			result.findings[0].severity, result.findings[0].remark = event.SeverityInfo, diagnose.NamespaceDeleted
		case !seen.Namespace.IsKnownAt(seen.Now):
			return known, outcome{awaitsNamespace: true}
		}
		return next, result
	}
}

// qualifyNamespaceDeleted lowers the severity of a verdict other than success, if the deletion of its namespace is why.
func qualifyNamespaceDeleted(found *Finding, seen *Observation, ending *state.Ending) {
	if ending.Outcome == event.OutcomeSucceeded || !seen.Namespace.Takes(seen.Job.CreatedAt) {
		return
	}
	if ending.Outcome == event.OutcomeFailed {
		cause, deletedAt := findRootCause(seen, ending), seen.Namespace.DeletedAt
		failedFirst := !cmp.Or(seen.Job.Decided, ending).At.After(deletedAt)
		failedByItself := ending.Reason == batchv1.JobReasonDeadlineExceeded || cause == nil || !cause.IsDeletion()
		seemsUnrelated := deletedAt.IsZero() && failedByItself // once the namespace is gone, only the cause can tell
		if failedFirst || seemsUnrelated {
			return
		}
	}
	found.severity, found.explanation = event.SeverityInfo, new(diagnose.ExplainNamespaceDeleted(seen.Pods.LastDeletion()))
}
