package rules

import (
	"fmt"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	notStartedReason = "NotStarted"
	kueueLabel       = "kueue.x-k8s.io/queue-name"
)

// notStarted reports, once, a Job that has not started within the time promised, and that it then does.
func notStarted(known Memory, seen *Observation) (Memory, outcome) {
	job, reason := seen.Job, notStartedReason
	hasStartedAtLast := known.NotStarted && known.Started
	if hasStartedAtLast && known.Verdict == nil {
		known.NotStarted = false
		return known, report(Finding{Condition: state.Condition{At: job.StartedAt, Reason: reason}, Type: event.JobUnstuck, key: "unstuck-" + reason})
	}
	within := seen.Annotations.StartWithinOr(seen.Settings)
	// A Job that was suspended midway, before it was first seen, may show that only by its Pods.
	hasRun := known.Started || job.Active+job.Succeeded+job.Failed > 0
	awaitsStart := within != 0 && !hasRun && !seen.isOver(known)
	if !awaitsStart || known.NotStarted {
		return known, outcome{}
	}
	due := job.CreatedAt.Add(within)
	if !seen.isTimeFor(due) {
		return known, seen.waitFor(due)
	}
	known.NotStarted = true
	explanation := explainNotStarted(job, fmt.Sprintf("it has not started within %s", within))
	return known, report(Finding{
		Condition: state.Condition{At: due, Reason: reason, Message: explanation.Cause.Message}, Type: event.JobStuck,
		key: "stuck-" + reason, explanation: &explanation,
	})
}

func explainNotStarted(job *state.Job, late string) diagnose.Explanation {
	var cause event.Cause
	switch queue := job.Labels.Get(kueueLabel); {
	case queue != "" && job.IsPaused():
		cause.Reason, cause.Message = "Queued", fmt.Sprintf("%s, and waits in Kueue's queue %s", late, queue)
		cause.Hint = fmt.Sprintf("Check that the LocalQueue %s exists in this namespace and has quota; the Job's Workload says why it is not admitted.", queue)
	case job.IsPaused():
		cause.Reason, cause.Message = "Suspended", late+", and is still suspended"
		cause.Hint = "Set spec.suspend to false, or check the controller that is meant to."
	case job.Workload != nil:
		cause.Reason, cause.Message = notStartedReason, late
		cause.Hint = "Check its status, and that its controller runs."
	default:
		cause.Reason, cause.Message = notStartedReason, late+", and no controller has taken it up"
		cause.Hint = "Check the controller that spec.managedBy names, or else kube-controller-manager."
	}
	return diagnose.Explanation{Cause: cause, Sentence: cause.Message}
}
