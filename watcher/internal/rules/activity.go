package rules

import (
	"fmt"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Activity says what an unfinished Job is doing now, with no grace period or throttle. Progress is nil if there is none.
func Activity(seen *Observation) (doing string, progress *event.Progress) {
	if printed := seen.Pods.Printed; printed != nil {
		return seen.doing(), new(printed.Progress)
	}
	return seen.doing(), completionsOf(seen.Job)
}

func (s *Observation) doing() string {
	if s.Job.IsPaused() {
		return "suspended"
	}
	if refusal := s.refusal(); refusal != nil {
		return diagnose.ExplainWaiting(refusal, state.Pod{}).Sentence
	}
	if child := s.Children.Stuck; child != nil {
		return child.Explain().Sentence
	}
	working := 0
	for i := range s.Pods.Unfinished {
		pod := &s.Pods.Unfinished[i]
		if reason := s.whyBlocked(pod); reason != "" {
			return reason
		}
		if pod.IsWorking() && !pod.Busy.Backoff {
			working++
		}
	}
	hasNoPods := len(s.Pods.Unfinished) == 0
	hasUnseenPods := hasNoPods && s.Pods.CreatedAt.IsZero() && s.Job.Active > 0
	switch {
	case working > 1:
		return fmt.Sprintf("running in %d Pods", working)
	case working == 1, hasUnseenPods, hasNoPods && s.isWorkload() && s.isRunning():
		return "running"
	case s.Pods.LastFailure(func(f *state.FailedAttempt) bool { return f.Retry == 0 && !f.IsDeletion() }) != nil:
		return "an attempt has failed"
	case hasNoPods && !s.Pods.FinishedAt.IsZero():
		return "running"
	}
	return "starting"
}

// whyBlocked is empty unless the Pod has a hung sidecar, or waits with an error on record.
func (s *Observation) whyBlocked(pod *state.Pod) string {
	if b, found := s.sidecarBlocker(pod, 0); found {
		return b.explain().Sentence
	}
	_, hasWarning := s.Warnings[pod.UID]
	hasError := hasWarning || pod.Waiting != nil && pod.Waiting.Reason != ""
	if b, found := s.podBlocker(pod, 0, false); found && hasError && !pod.Stopping {
		return b.explain().Sentence
	}
	return ""
}
