package diagnose

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// suspectOf is for a Pod that has succeeded. It returns the end of a container that ran out of memory all the same,
// or else of one that its probe may have killed, or nil.
func suspectOf(in *corev1.Pod, observed Observation) (suspect *state.Failure) {
	for c := range containersOf(in) {
		ended := c.State.Terminated
		mayBeProbe := suspect == nil && c.mayBeKilledByProbe(ended) && !wasKilled(ended, observed)
		mayBeCutShort := hidesOutOfMemory(ended) || mayBeProbe
		if c.init || !mayBeCutShort {
			continue
		}
		suspect = new(c.failure(observed, ended, c.RestartCount, false))
		suspect.Cause.Message = "" // it is the work's result, which only a Job that asks for it gives away
	}
	return suspect
}

// IsOutOfMemory reports whether the kernel killed one of the container's processes.
func IsOutOfMemory(f *state.Failure) bool { return f.Cause.Reason == reasonOOMKilled }
