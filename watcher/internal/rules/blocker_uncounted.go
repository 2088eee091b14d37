package rules

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Under a backoffLimitPerIndex, a failed Pod keeps its finalizer until the next is created, which the Job controller puts off for up to this long.
const longestIndexBackoff = 10 * time.Minute

// uncountedBlocker finds a Job that has no Pod left, and that its controller does not finish or carry on.
func (s *Observation) uncountedBlocker(grace time.Duration) (blocker, bool) {
	job, pod := s.Job, s.Pods.Uncounted
	hasNoPodLeft := s.seesPods() && len(s.Pods.Unfinished) == 0
	awaitsController := pod != nil || job.Decided != nil
	if !hasNoPodLeft || !awaitsController {
		return blocker{}, false
	}
	onset := clock.Later(s.Pods.EndedAt, job.StartedAt)
	from := onset
	if job.Decided != nil {
		from = clock.Later(from, job.Decided.At)
	} else if !pod.Succeeded && job.BackoffLimitPerIndex != nil {
		from = from.Add(longestIndexBackoff)
	}
	return blocker{obstacle: state.PodNotCounted, onset: onset, reportAt: from.Add(grace), grace: grace, explain: s.explainUncounted}, true
}

func (s *Observation) explainUncounted() diagnose.Explanation {
	decided, pod := s.Job.Decided, s.Pods.Uncounted
	var failure *diagnose.Explanation
	if decided != nil && decided.Outcome == event.OutcomeFailed {
		failure = explainFailure(s, decided, findRootCause(s, decided))
	} else if pod != nil && !pod.Succeeded {
		if attempt := s.Pods.LastFailure(func(f *state.FailedAttempt) bool { return f.Cause.Pod == pod.Name }); attempt != nil {
			failure = new(s.explain(attempt))
		}
	}
	return diagnose.ExplainUncounted(pod, failure)
}
