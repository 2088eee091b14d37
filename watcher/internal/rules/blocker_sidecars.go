package rules

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Sidecars that stop by themselves do so soon, and no wait will stop the others.
const sidecarGrace = 30 * time.Second

func hasFailed(c state.Container) bool { return c.ExitCode != 0 }

// sidecarBlocker finds a Pod whose work is over, and that other containers keep alive. Another kind's controller has helpers of its own, and stops them.
func (s *Observation) sidecarBlocker(pod *state.Pod, grace time.Duration) (blocker, bool) {
	if len(pod.Containers) == 0 || pod.Stopping || s.isWorkload() {
		return blocker{}, false
	}
	isMain := s.mainContainersOf(pod.DefaultContainer, func(name string) bool {
		return slices.ContainsFunc(pod.Containers, func(c state.Container) bool { return c.Name == name })
	})
	var work state.Container
	var endedAt time.Time
	var running []string
	// A container that is not known to be a sidecar may only look like one, or may do real work.
	var looksLikeSidecar, mayWork bool
	for _, c := range pod.Containers {
		switch {
		case c.EndedAt.IsZero():
			running = append(running, c.Name)
			if isMain(c.Name) {
				looksLikeSidecar, mayWork = looksLikeSidecar || c.Serves, mayWork || !c.Serves
			}
		case isMain(c.Name):
			endedAt = clock.Later(endedAt, c.EndedAt)
			if !hasFailed(work) {
				work = c
			}
		}
	}
	explain := diagnose.ExplainSidecars
	switch failed := slices.IndexFunc(pod.Containers, hasFailed); {
	case !mayWork && !endedAt.IsZero():
		if !looksLikeSidecar {
			grace = min(grace, sidecarGrace)
		}
	case failed >= 0:
		work, endedAt, explain = pod.Containers[failed], pod.Containers[failed].EndedAt, diagnose.ExplainDoomedPod
	default:
		return blocker{}, false
	}
	b := blocker{obstacle: state.SidecarRunning, onset: endedAt, reportAt: endedAt.Add(grace), grace: grace}
	failure := s.Pods.LastFailure(func(f *state.FailedAttempt) bool { return f.Cause.Pod == pod.Name && f.Cause.Container == work.Name })
	if failure != nil && s.awaitsDetail(failure) {
		b.reportAt = clock.Later(b.reportAt, failure.SeenAt.Add(CauseWait))
	}
	b.explain = func() diagnose.Explanation { return s.withFailure(explain(*pod, work, running), failure) }
	return b, true
}

// withFailure adds what the Pod's status does not show of the work's failure, which may be nil.
func (s *Observation) withFailure(explanation diagnose.Explanation, failure *state.FailedAttempt) diagnose.Explanation {
	if failure == nil {
		return explanation
	}
	explanation.Cause.LogTail = failure.Cause.LogTail
	if failure.Probe != "" {
		explanation.Sentence += "; " + s.explain(failure).Sentence
	}
	return explanation
}

// mainContainersOf returns the test for the containers that do a Pod's work. The others are sidecars.
func (s *Observation) mainContainersOf(defaultContainer string, exists func(name string) bool) func(name string) bool {
	for _, named := range [...]string{s.Annotations.MainContainer, defaultContainer} {
		if exists(named) {
			return func(name string) bool { return name == named }
		}
	}
	own := s.Job.Containers
	return func(name string) bool {
		isInjected := len(own) > 0 && !slices.Contains(own, name)
		// A template's only container is the work, whatever it is called.
		return !isInjected && (len(own) == 1 || !s.Settings.Sidecars.Match(name))
	}
}
