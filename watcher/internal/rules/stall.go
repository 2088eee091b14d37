package rules

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// However long a Job has stalled before, each round gets this share of the grace period, to pass the waits that every start has.
const leastGraceShare = 10

// stallOf is zero if the work has got going since the stall began.
func (s *Observation) stallOf(known Memory) state.Stall {
	if known.Stuck == nil || !s.Pods.WorkedAt.Before(known.Stuck.Stall.Since) {
		return state.Stall{}
	}
	return known.Stuck.Stall
}

// withRound adds a round that a suspension has ended to the Job's stall, unless the work got going in it.
// A queue that evicts what does not start could otherwise keep a Job from ever being stuck.
func withRound(known Memory, seen *Observation, start time.Time, length time.Duration) *state.Stuck {
	if hasWorked := !seen.Pods.WorkedAt.Before(start); hasWorked || !seen.seesPods() {
		return known.Stuck
	}
	var status state.Stuck
	if known.Stuck != nil {
		status = *known.Stuck
	}
	status.Stall = seen.stall
	status.Stall.Since = clock.EarlierSet(seen.stall.Since, start)
	if seen.endedInOwnInit(start) {
		status.Stall.InInit += length
	} else {
		status.Stall.For += length
	}
	return &status
}

// endedInOwnInit is about the round that began at start. Its Pods may have been deleted already.
func (s *Observation) endedInOwnInit(start time.Time) bool {
	isOwn := func(container string) bool { return slices.Contains(s.Job.InitContainers, container) }
	deletion := s.Pods.LastDeletion()
	wasDeletedInRound := deletion != nil && deletion.At.After(start)
	if wasDeletedInRound && isOwn(deletion.Cause.Container) {
		return true
	}
	return slices.ContainsFunc(s.Pods.Unfinished, func(pod state.Pod) bool { return pod.IsWorking() && isOwn(pod.Busy.Container) })
}

// graceLeft is what earlier rounds have left of a grace period.
func graceLeft(grace, used time.Duration) time.Duration {
	return max(grace-used, grace/leastGraceShare)
}
