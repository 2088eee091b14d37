package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const (
	crashLoopFailures = 3
	// The Job controller counts a failed Pod within this time, unless a rule says not to.
	countingTime = 5 * time.Second
)

// crashLoop is the failures since a Job's last success, and the attempts that may yet end them.
type crashLoop struct {
	state.Streak
	last *state.FailedAttempt
	// ofIndex counts those failures that were of the last one's index.
	ofIndex int32
	// underWay counts the attempts that are starting or running.
	underWay int32
	// runningSince is when the oldest of them began its work, and zero if none has.
	runningSince time.Time
}

// crashLoop returns false if no attempt has failed since the last success.
func (s *Observation) crashLoop() (crashLoop, bool) {
	loop := crashLoop{Streak: s.Pods.CurrentStreak()}
	if loop.Failures == 0 {
		return loop, false
	}
	isCrash := func(f *state.FailedAttempt) bool {
		return !diagnose.IsInterruption(&f.Failure) && !f.At.Before(loop.SucceededAt)
	}
	for i := range s.Pods.Failures {
		failure := &s.Pods.Failures[i]
		tellsLess := loop.last != nil && diagnose.IsVague(&failure.Failure) && !diagnose.IsVague(&loop.last.Failure)
		if isCrash(failure) && !tellsLess {
			loop.last = failure
		}
	}
	if loop.last == nil {
		return loop, false
	}
	for i := range s.Pods.Failures {
		if failure := &s.Pods.Failures[i]; isCrash(failure) && failure.Index == loop.last.Index {
			loop.ofIndex = max(loop.ofIndex+1, failure.Attempt)
		}
	}
	// Where all indexes run together, the others may be running only because they wait for the one that keeps failing.
	onlyThatIndex := (s.Job.RunsAllIndexes || s.isWorkload() && s.needsAllPods()) && loop.ofIndex >= crashLoopFailures
	for i := range s.Pods.Unfinished {
		if pod := &s.Pods.Unfinished[i]; !onlyThatIndex || pod.Index == loop.last.Index {
			loop.addAttempt(pod)
		}
	}
	return loop, true
}

func (l *crashLoop) addAttempt(pod *state.Pod) {
	if pod.Failing || pod.Stopping {
		return
	}
	l.underWay++
	// A slow init container proves nothing if it is a later container that fails.
	hasReachedFailingPart := !pod.Busy.Init || pod.Busy.Container == l.last.Cause.Container
	if pod.IsWorking() && hasReachedFailingPart {
		l.runningSince = clock.EarlierSet(l.runningSince, clock.Later(pod.Busy.Since, l.Since.Add(-l.LongestRun)))
	}
}

// outlastsAt is when a running attempt will have got clearly further than the failed ones, and have run for atLeast. It is zero if none runs.
func (l *crashLoop) outlastsAt(atLeast time.Duration) time.Time {
	if l.runningSince.IsZero() {
		return time.Time{}
	}
	return l.runningSince.Add(max(pods.LongerThanFailures(l.Streak), atLeast))
}

// crashLoopBlocker finds a Job whose attempts keep failing, with no verdict in sight.
func (s *Observation) crashLoopBlocker(grace time.Duration) (blocker, bool) {
	loop, isFailing := s.crashLoop()
	keepsFailing := isFailing && loop.Failures >= crashLoopFailures && s.Feeds.Of(PodFeed) != Refused
	if !keepsFailing || s.Job.Decided != nil || s.isWorkload() && !s.restartsInPlace(loop.last) {
		return blocker{}, false
	}
	if loop.SucceededAt.IsZero() { // none of its earlier rounds has got it anywhere
		grace = max(grace-s.ranBefore, 0)
	}
	due := clock.Later(clock.Later(s.Job.CreatedAt, s.Job.StartedAt), loop.SucceededAt).Add(grace)
	// An attempt that is under way may be the one that works, unless failures go on past the grace period, at three for each such attempt.
	outlastsAt := loop.outlastsAt(0)
	hasOutlasted := !outlastsAt.IsZero() && !s.Now.Before(outlastsAt)
	failuresGoOn := !loop.last.At.Before(due) && loop.Failures >= crashLoopFailures*loop.underWay
	mayWork := hasOutlasted || !failuresGoOn
	if loop.underWay > 0 && mayWork {
		return blocker{}, false
	}
	reportAt := clock.Later(due, loop.last.At)
	if soonFailsByItself := !s.isWorkload() && s.triesLeft(&loop) <= workload.DefaultBackoffLimit; soonFailsByItself {
		if s.uncountedFailures(&loop) < crashLoopFailures {
			return blocker{}, false
		}
		reportAt = clock.Later(due, loop.last.At.Add(countingTime))
	}
	if s.awaitsDetail(loop.last) {
		reportAt = clock.Later(reportAt, loop.last.SeenAt.Add(CauseWait))
	}
	attempts, last := loop.Failures, loop.last
	return blocker{obstacle: state.CrashLoop, onset: loop.Since, reportAt: reportAt, explain: func() diagnose.Explanation {
		return diagnose.ExplainCrashLoop(attempts, s.explain(last))
	}}, true
}

// triesLeft errs on the low side.
func (s *Observation) triesLeft(loop *crashLoop) int32 {
	left := *cmp.Or(s.Job.BackoffLimit, new(workload.DefaultBackoffLimit)) - max(loop.Failures, s.Job.Failed, s.Pods.UnfinishedRestarts())
	if perIndex := s.Job.BackoffLimitPerIndex; perIndex != nil {
		left = min(left, *perIndex-loop.ofIndex)
	}
	return left
}

// uncountedFailures is how many failures the Job's status leaves out. That spares the rules a copy of the podFailurePolicy and of its matching.
func (s *Observation) uncountedFailures(loop *crashLoop) int32 {
	uncounted := loop.Failures - s.Job.Failed
	switch {
	case s.Job.IgnoresSomeFailures:
	case s.ranBefore > 0: // the Job controller counts only the restarts of the Pods that it has, so each suspension wipes them out
		return min(uncounted, s.Pods.Restarts-s.Pods.UnfinishedRestarts())
	default:
		return 0
	}
	for i := range s.Pods.Unfinished {
		if slices.ContainsFunc(s.Pods.Unfinished[i].Containers, hasFailed) {
			uncounted-- // it will be counted when its Pod ends
		}
	}
	return uncounted
}

// crashLoopEndsAt is when a crash loop that was reported with this onset is over, or zero while no end is in sight.
// The start of another attempt is not enough, or each would be reported as a recovery.
func (s *Observation) crashLoopEndsAt(onset time.Time, grace time.Duration) time.Time {
	if streak := s.Pods.CurrentStreak(); streak.Failures == 0 || streak.Since.After(onset) {
		return s.Now // a Pod has succeeded
	}
	loop, _ := s.crashLoop()
	return loop.outlastsAt(grace)
}
