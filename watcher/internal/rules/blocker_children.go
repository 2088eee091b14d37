package rules

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Children is what the rules about a run need to know of those that it speaks for.
type Children struct {
	// Stuck is one that has been found to be, or nil.
	Stuck *StuckChild
	// Failure is nil until one has failed.
	Failure *state.ChildFailure
	// MayFail means that one has no verdict yet, or that a feed which would show one is behind.
	MayFail bool
}

// StuckChild has the reason and onset of a child's job.stuck. Explain is called only for a report.
type StuckChild struct {
	state.Stuck
	Explain func() diagnose.Explanation
}

func (c Children) standingFailure() *state.ChildFailure {
	if c.Failure == nil || c.Failure.IsRetried {
		return nil
	}
	return c.Failure
}

// ExplainStuck says why a Job that has been reported as stuck still is.
func ExplainStuck(known Memory, seen Observation) diagnose.Explanation {
	seen.prepare(known)
	status := *known.Stuck
	status.Obstacle = ""
	if first := findBlockers(&seen, &status).first; first != nil {
		return first.explain()
	}
	return diagnose.Explanation{Cause: event.Cause{Reason: string(known.Stuck.Obstacle)}, Sentence: seen.Job.Noun() + " " + seen.Job.Name + " is stuck"}
}

// childBlocker finds a child that is stuck, which has had its grace period, or children that fail more often than a Job's Pods may by default.
func (s *Observation) childBlocker(grace time.Duration) (blocker, bool) {
	if child := s.Children.Stuck; child != nil {
		return blocker{obstacle: child.Obstacle, onset: child.Onset, reportAt: s.Now.Truncate(time.Second), explain: child.Explain}, true
	}
	failure := s.Children.Failure
	keepsFailing := failure != nil && failure.Streak > workload.DefaultBackoffLimit && s.Now.Before(pods.RecoversAt(failure))
	if !keepsFailing {
		return blocker{}, false
	}
	return blocker{
		obstacle: state.CrashLoop, onset: failure.Since, reportAt: clock.Later(failure.At, failure.Since.Add(grace)), endsAt: pods.RecoversAt(failure),
		explain: func() diagnose.Explanation {
			return diagnose.ExplainCrashLoop(failure.Streak, diagnose.Explanation{Cause: failure.Cause, Sentence: failure.Sentence})
		},
	}, true
}
