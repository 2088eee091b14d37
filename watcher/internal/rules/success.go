package detect

import (
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// awaitsLastPod reports whether it is yet to be learned how the last Pod of a Job that has succeeded ended.
func (s *observation) awaitsLastPod(foundEnded bool) bool {
	pods := s.feeds.states[PodFeed]
	if s.ignored || s.noWait || s.job.Foreign || pods == Refused {
		return false
	}
	return s.unclearedSuspect() != nil || s.podsAreBehind() && (pods == Behind || !foundEnded)
}

// podsAreBehind is for a Job that has ended. It reports whether a Pod still seems to run, or none has been seen of those that it counts.
func (s *observation) podsAreBehind() bool {
	return !s.history.hasNoLivePods() || s.history.CreatedAt.IsZero() && s.job.Succeeded+s.job.Failed > 0
}

// wasCutShort reports whether a suspect, which may be nil, is known to have been killed.
func wasCutShort(suspect *state.FailedAttempt) bool {
	return suspect != nil && (suspect.Probe != "" || diagnose.IsOutOfMemory(&suspect.Failure))
}

// unclearedSuspect returns the Job's suspect if its Pod's Events are still to be searched, or else nil.
// Nearly all successes are what they seem, so that takes a warning that one of the Pod's probes has failed.
func (s *observation) unclearedSuspect() *state.FailedAttempt {
	suspect := s.history.Suspect
	if suspect == nil || !s.awaitsProbe(suspect) {
		return nil
	}
	if _, hasFailed := s.warnings[diagnose.AboutProbes(suspect.PodUID)]; !hasFailed && s.feeds.states[WarningFeed] == Current {
		return nil
	}
	return suspect
}

// qualifyCutShort marks a success whose work was killed, as when a shell goes on after the kernel has killed its child.
func qualifyCutShort(found *finding, seen *observation) {
	suspect := seen.history.Suspect
	if !wasCutShort(suspect) {
		return
	}
	explanation := seen.explain(suspect)
	found.anomaly, found.explanation, found.remark = event.AnomalyOOM, &explanation, explanation.Sentence+", though it exited with code 0"
	if suspect.Probe != "" {
		found.anomaly = event.AnomalyProbe
	}
}
