package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// resultWait is how long a success may wait for its Pods. It is longer than CauseWait, because a caller cannot do without the result.
const resultWait = 10 * time.Second

// awaitResult returns until when a Job that has succeeded waits for the Pods that hold its result.
func awaitResult(known *Memory, seen *Observation, ending *state.Ending) time.Time {
	mayHaveResult := ending.Outcome == event.OutcomeSucceeded && seen.MayWantResult && !seen.isWorkload()
	if !mayHaveResult || !seen.mayWait() {
		return time.Time{}
	}
	if seen.Annotations.WantsResult() && !seen.expectsMorePods(known.foundEnded) {
		return time.Time{}
	}
	known.resultDeadline = cmp.Or(known.resultDeadline, seen.Now.Add(resultWait))
	return known.resultDeadline
}

// expectsMorePods reports whether the watch on Pods has yet to show some of those that the Job counts as succeeded.
func (s *Observation) expectsMorePods(foundEnded bool) bool {
	job, shown := s.Job, cmp.Or(s.Pods.Result, &state.Result{}).Pods
	needsNoPods := job.Completions != nil && *job.Completions == 0
	switch podFeed := s.Feeds.Of(PodFeed); {
	case podFeed == Refused, shown >= max(job.Succeeded, 1), needsNoPods:
		return false
	case podFeed == Behind:
		return true
	case job.Foreign:
		return s.Pods.HasLivePods()
	}
	return !foundEnded // then its Pods will not change any more
}

// result is the message of the first container that does the work and has left one. It is zero if there is none.
func (s *Observation) result() state.TerminationMessage {
	result, names := s.Pods.Result, s.Job.Containers
	if result == nil || !s.Annotations.WantsResult() {
		return state.TerminationMessage{}
	}
	isMain := s.mainContainersOf(result.DefaultContainer, func(name string) bool { return slices.Contains(names, name) })
	for _, name := range names {
		if i := pods.IndexOfMessage(result.Messages, name); i >= 0 && isMain(name) {
			return result.Messages[i]
		}
	}
	return state.TerminationMessage{}
}
