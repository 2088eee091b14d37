package rules

import (
	"math"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// An init container of the Job's own template may do real work, such as a download, so it gets this many grace periods.
const ownInitPeriods = 12

// initBlocker finds a Pod whose init container goes on running.
func (s *Observation) initBlocker(pod *state.Pod, grace time.Duration) (blocker, bool) {
	busy := &pod.Busy
	runsInit := busy.Init && !busy.Since.IsZero() && pod.IsWorking()
	if !runsInit {
		return blocker{}, false
	}
	isOwn, used := s.isOwnInit(busy.Container), s.stall.For
	if isOwn {
		expected, isSet := s.Annotations.ExpectedDurationSet()
		if isSet && expected == 0 { // the Job may take any time
			return blocker{}, false
		}
		grace = max(ownInitPeriods*min(grace, math.MaxInt64/ownInitPeriods), s.overdueAfter().Duration)
		// One that did end in earlier attempts is in a crash loop, which must not be called stuck anew at each try.
		grace = max(grace, pods.LongerThanFailures(s.Pods.CurrentStreak()))
		used += s.stall.InInit
	}
	grace = graceLeft(grace, used)
	return blocker{
		obstacle: state.InitContainer, onset: busy.Since, reportAt: busy.Since.Add(grace), grace: grace, mayBeWork: isOwn,
		explain: func() diagnose.Explanation { return diagnose.ExplainInitContainer(*pod, isOwn) },
	}, true
}

// isOwnInit holds for each of a workload's, since nothing says which its template has.
func (s *Observation) isOwnInit(container string) bool {
	return s.isWorkload() || slices.Contains(s.Job.InitContainers, container)
}
