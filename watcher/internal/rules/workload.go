package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// This file has what differs for a run that is no Job. Its controller, and not Kubernetes, decides what a failed Pod means.

// A Pod's end may be stamped this much later than that of its run, by another machine's clock.
const nodeSkew = time.Minute

func (s *Observation) isWorkload() bool { return s.Job.Workload != nil }

// lastFailedStep returns the latest failure of this run that no other try has followed, or nil.
func (s *Observation) lastFailedStep(ending *state.Ending) *state.FailedAttempt {
	return s.Pods.LastFailure(func(f *state.FailedAttempt) bool {
		isLastTry := f.Replaceable || !f.Restarted && s.isUnfinished(f.Cause.Pod)
		isOfThisRun := !f.At.Before(s.Job.CreatedAt) && (ending.At.IsZero() || f.At.Before(ending.At.Add(nodeSkew)))
		return isLastTry && isOfThisRun && !f.IsDeletion()
	})
}

func (s *Observation) isUnfinished(podName string) bool {
	return slices.ContainsFunc(s.Pods.Unfinished, func(pod state.Pod) bool { return pod.Name == podName })
}

// explainWorkloadFailure takes its own Pod's failure first, then a child's, and else what the object says.
func explainWorkloadFailure(seen *Observation, ending *state.Ending, rootCause *state.FailedAttempt) *diagnose.Explanation {
	if rootCause != nil {
		return new(seen.explain(rootCause))
	}
	if child := seen.Children.standingFailure(); child != nil {
		return &diagnose.Explanation{Cause: child.Cause, Sentence: child.Sentence}
	}
	return new(ownWords(ending.Condition))
}

func ownWords(c state.Condition) diagnose.Explanation {
	return diagnose.Explanation{Cause: event.Cause{Reason: cmp.Or(c.Reason, "Failed"), Message: c.Message}, Sentence: cmp.Or(c.Message, c.Reason)}
}

// restartsInPlace reports whether the failure is of a container that the kubelet keeps starting again. A new Pod is a try that its controller has chosen.
func (s *Observation) restartsInPlace(failure *state.FailedAttempt) bool {
	return slices.ContainsFunc(s.Pods.Unfinished, func(pod state.Pod) bool { return pod.Name == failure.Cause.Pod && pod.Restarts >= crashLoopFailures-1 })
}

// unclearEnding is for an object that has gone while an expression failed on it.
func unclearEnding(job *state.Job) *state.Ending {
	return &state.Ending{Outcome: event.OutcomeUnknown, Condition: state.Condition{Reason: reasonUnclear, Message: job.Workload.Fault}}
}

const reasonUnclear = "ExpressionFailed"
