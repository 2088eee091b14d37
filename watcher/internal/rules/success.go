package rules

import (
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// awaitsLastPod reports whether it is yet to be learned how the last Pod of a Job that has succeeded ended.
func (s *Observation) awaitsLastPod(foundEnded bool) bool {
	if !s.mayWait() || !s.seesPods() || s.isWorkload() { // a workload's Pods may outlast it
		return false
	}
	podsMayChange := s.Feeds.Of(PodFeed) == Behind || !foundEnded
	return s.unclearedSuspect() != nil || s.podsAreBehind() && podsMayChange
}

// podsAreBehind is for a Job that has ended. It reports whether a Pod still seems to run, or none has been seen of those that it counts.
func (s *Observation) podsAreBehind() bool {
	hasUnseenPods := s.Pods.CreatedAt.IsZero() && s.Job.Succeeded+s.Job.Failed > 0
	return s.Pods.HasLivePods() || hasUnseenPods
}

// unclearedSuspect returns the Job's suspect if its Pod's Events are still to be searched, or else nil.
// Nearly all successes are what they seem, so that takes a warning that one of the Pod's probes has failed.
func (s *Observation) unclearedSuspect() *state.FailedAttempt {
	suspect := s.Pods.Suspect
	if suspect == nil || !s.awaitsProbe(suspect) {
		return nil
	}
	if _, hasFailed := s.Warnings[diagnose.AboutProbes(suspect.PodUID)]; !hasFailed && s.Feeds.Of(WarningFeed) == Current {
		return nil
	}
	return suspect
}

// qualifyCutShort marks a success whose work was killed, as when a shell goes on after the kernel has killed its child.
func qualifyCutShort(found *Finding, seen *Observation) {
	if !seen.Pods.WasCutShort() {
		return
	}
	suspect := seen.Pods.Suspect
	explanation := seen.explain(suspect)
	found.anomaly, found.explanation, found.remark = event.AnomalyOOM, &explanation, explanation.Sentence+", though it exited with code 0"
	if suspect.Probe != "" {
		found.anomaly = event.AnomalyProbe
	}
}
