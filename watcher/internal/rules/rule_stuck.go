package rules

import (
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// stuck reports a Job that has been unable to move for its grace period, and that it moves again.
func stuck(known Memory, seen *Observation) (Memory, outcome) {
	var status state.Stuck
	if known.Stuck != nil {
		status = *known.Stuck
	}
	before := status
	var result outcome
	switch {
	case seen.isOver(known):
	case seen.Job.IsPaused():
		status = state.Stuck{Onset: status.Onset, Stall: status.Stall, WasSuspended: status.WasSuspended || status.Obstacle != ""} // job.suspended says enough
	case seen.Feeds.AreCaughtUp(seen.Now):
		result = reviewStuck(&status, seen)
	default:
		result = seen.waitFor(seen.Now)
	}
	if status != before {
		known.Stuck = new(status)
	}
	return known, result
}

func reviewStuck(s *state.Stuck, seen *Observation) outcome {
	if seen.Ignored {
		return seen.waitFor(seen.Now)
	}
	blockers := findBlockers(seen, s)
	var result outcome
	switch first := blockers.first; {
	case blockers.persists:
	case first != nil:
		s.Obstacle, s.Onset = first.obstacle, clock.Later(first.onset, s.Onset.Add(time.Second))
		explanation := first.explain()
		result = report(Finding{
			Condition: state.Condition{At: first.reportAt, Reason: string(s.Obstacle), Message: explanation.Cause.Message}, Type: event.JobStuck,
			key: fmt.Sprintf("stuck-%s-%d", s.Obstacle, s.Onset.Unix()), explanation: &explanation,
		})
		if !seen.stall.Since.IsZero() {
			result.findings[0].remark = "it got no further before it was last suspended"
		}
	case s.Obstacle != "" && blockers.moves:
		result = report(Finding{
			Condition: state.Condition{Reason: string(s.Obstacle)}, Type: event.JobUnstuck,
			key: fmt.Sprintf("unstuck-%s-%d", s.Obstacle, s.Onset.Unix()),
		})
		s.Obstacle = ""
	}
	if hasGotGoing := seen.isRunning() && !seen.Pods.WorkedAt.Before(seen.Job.StartedAt); hasGotGoing || s.Obstacle != "" {
		s.WasSuspended = false
	}
	result.recheckAt = blockers.nextReviewAt
	return result
}
