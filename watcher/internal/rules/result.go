package detect

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// resultWait is how long a success may wait for its Pods. It is longer than causeWait, because a caller cannot do without the result.
const resultWait = 10 * time.Second

// mayWantResult reports whether the Job asks for its result. A command sees a run before its CronJob, which may yet ask for it.
func (d *shared) mayWantResult(job *state.Job) bool {
	effective := d.annotationsOf(job)
	return d.mayWantResultGiven(job, &effective)
}

func (d *shared) mayWantResultGiven(job *state.Job, effective *annotations.Effective) bool {
	if effective.Result != "" {
		return effective.WantsResult()
	}
	if !d.reportsAll {
		return false
	}
	_, isRun := d.cronJobOf(job)
	return isRun && d.feeds[d.watchOf(job.Namespace)].states[CronJobFeed] == Behind
}

// awaitResult returns until when a Job that has succeeded waits for the Pods that hold its result.
func awaitResult(known *jobMemory, seen *observation, ending *state.Ending) time.Time {
	if ending.Outcome != event.OutcomeSucceeded || !seen.mayWantResult || seen.ignored || seen.noWait {
		return time.Time{}
	}
	if seen.annotations.WantsResult() && !seen.expectsMorePods(known.foundEnded) {
		return time.Time{}
	}
	known.resultDeadline = cmp.Or(known.resultDeadline, seen.now.Add(resultWait))
	return known.resultDeadline
}

// expectsMorePods reports whether the watch on Pods has yet to show some of those that the Job counts as succeeded.
func (s *observation) expectsMorePods(foundEnded bool) bool {
	job, shown := s.job, cmp.Or(s.history.Result, &state.Result{}).Pods
	switch pods := s.feeds.states[PodFeed]; {
	case pods == Refused, shown >= max(job.Succeeded, 1), job.Completions != nil && *job.Completions == 0:
		return false
	case pods == Behind:
		return true
	case job.Foreign:
		return !s.history.hasNoLivePods()
	}
	return !foundEnded // then its Pods will not change any more
}

// result is the message of the first container that does the work and has left one. It is zero if there is none.
func (s *observation) result() state.TerminationMessage {
	result, names := s.history.Result, s.job.Containers
	if result == nil || !s.annotations.WantsResult() {
		return state.TerminationMessage{}
	}
	isMain := s.mainContainersOf(result.DefaultContainer, func(name string) bool { return slices.Contains(names, name) })
	for _, name := range names {
		if i := indexOfMessage(result.Messages, name); i >= 0 && isMain(name) {
			return result.Messages[i]
		}
	}
	return state.TerminationMessage{}
}
