package rules

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// A wait with no error on record may be just a large image, or a busy node.
const unexplainedGrace = 2 * time.Minute

// blocker is one thing that holds a Job up, and when it will have lasted long enough to report.
type blocker struct {
	obstacle        state.Obstacle
	onset, reportAt time.Time
	// endsAt is set if time alone will end it.
	endsAt time.Time
	// grace is for how long, besides, nothing else in the Job must have moved.
	grace time.Duration
	// mayBeWork means that its Pod counts as working until reportAt.
	mayBeWork bool
	explain   func() diagnose.Explanation
}

// blockerSummary sums up what holds a Job up.
type blockerSummary struct {
	// first is the blocker whose grace period ended first. persists means that one of the kind last reported is still past its own.
	first        *blocker
	persists     bool
	nextReviewAt time.Time
	// moves means that what was last reported, unless it persists, is over.
	moves bool
}

func (s *blockerSummary) add(b blocker, seen *Observation, reported state.Obstacle) {
	// Once reported, it lasts while other Pods come and go. Otherwise each of them would end the alarm, and start it again.
	s.persists = s.persists || b.obstacle == reported && !seen.Now.Before(b.reportAt)
	b.reportAt, s.nextReviewAt = clock.Later(b.reportAt, seen.Pods.MovedAt.Add(b.grace)), clock.EarlierSet(s.nextReviewAt, b.endsAt)
	if seen.Now.Before(b.reportAt) {
		s.nextReviewAt = clock.EarlierSet(s.nextReviewAt, b.reportAt)
	} else if s.first == nil || b.reportAt.Before(s.first.reportAt) {
		s.first = new(b)
	}
}

func findBlockers(seen *Observation, status *state.Stuck) blockerSummary {
	var s blockerSummary
	grace, unfinished := seen.Annotations.StuckGrace(seen.Settings), seen.Pods.Unfinished
	var working, starting bool
	for i := range unfinished {
		if b, found := seen.runningBlocker(&unfinished[i], grace); found {
			s.add(b, seen, status.Obstacle)
			working = working || b.mayBeWork && seen.Now.Before(b.reportAt)
			continue
		}
		working = working || unfinished[i].IsWorking()
		starting = starting || unfinished[i].Waiting != nil && unfinished[i].Waiting.Obstacle == state.ContainerCreating
	}
	for i := range unfinished {
		if b, found := seen.podBlocker(&unfinished[i], grace, working || starting); found {
			s.add(b, seen, status.Obstacle)
		}
	}
	if b, found := seen.refusalBlocker(status, grace); found {
		s.add(b, seen, status.Obstacle)
	}
	if b, found := seen.uncountedBlocker(grace); found {
		s.add(b, seen, status.Obstacle)
	}
	if b, found := seen.childBlocker(grace); found {
		s.add(b, seen, status.Obstacle)
	}
	// This comes last, because whatever holds up the next attempt is what a person must mend first.
	if s.first == nil && !s.persists {
		if b, found := seen.crashLoopBlocker(grace); found {
			s.add(b, seen, status.Obstacle)
		}
	}

	s.reviewReported(seen, status, working)
	return s
}

// reviewReported finds out whether what was last reported is over. working means that one of the Job's Pods is.
func (s *blockerSummary) reviewReported(seen *Observation, status *state.Stuck, working bool) {
	// A Job that was refused a Pod shows that it has got one, even if the watcher may not read Pods.
	hasUnseenPod := seen.Feeds.Of(PodFeed) == Refused && status.Obstacle == state.PodCreation && seen.Job.Active > 0
	// Between its steps, and beside its children, a workload has no Pod to show that it moves.
	hasNothingWaiting := seen.isWorkload() && len(seen.Pods.Unfinished) == 0 && (seen.seesPods() || seen.Job.Workload.PodKey == "")
	s.moves = working || seen.Pods.FinishedAt.After(status.Onset) || hasUnseenPod || hasNothingWaiting
	switch status.Obstacle {
	case state.PodNotCounted:
		s.moves = s.moves && seen.Pods.Uncounted == nil && seen.Job.Decided == nil
	case state.CrashLoop:
		endsAt := seen.crashLoopEndsAt(status.Onset, seen.Annotations.StuckGrace(seen.Settings))
		s.moves = !endsAt.IsZero() && !seen.Now.Before(endsAt)
		if !s.moves {
			s.nextReviewAt = clock.EarlierSet(s.nextReviewAt, endsAt)
		}
	}
}

// runningBlocker finds a Pod that runs, but not its work.
func (s *Observation) runningBlocker(pod *state.Pod, grace time.Duration) (blocker, bool) {
	if b, found := s.initBlocker(pod, grace); found {
		return b, true
	}
	return s.sidecarBlocker(pod, grace)
}

// needsAllPods reports whether the Job's Pods may be of no use until all of them run. Once an index has succeeded, that is disproved.
func (s *Observation) needsAllPods() bool {
	if s.isWorkload() {
		return s.Job.Workload.NeedsAllPods
	}
	return s.Job.RunsAllIndexes && s.Job.Succeeded == 0 && s.Pods.CurrentStreak().SucceededAt.IsZero()
}

// podBlocker finds a Pod that waits for something.
func (s *Observation) podBlocker(pod *state.Pod, grace time.Duration, othersMove bool) (blocker, bool) {
	if pod.Waiting == nil {
		return blocker{}, false
	}
	waiting := *pod.Waiting
	from, isPartialStart := clock.Later(waiting.Since, waiting.NoticedAt), false
	switch waiting.Obstacle {
	case state.Unschedulable, state.Terminating:
		// While other Pods work or take their turns, the Job moves, and this one may only be next in line.
		isPartialStart = othersMove && waiting.Obstacle == state.Unschedulable && s.needsAllPods()
		if othersMove && !isPartialStart {
			return blocker{}, false
		}
		if !s.needsAllPods() {
			from = clock.Later(from, s.Pods.FinishedAt)
		}
		if waiting.Obstacle == state.Terminating {
			from = clock.Later(from, clock.Later(s.Job.StartedAt, s.Pods.CreatedAt)) // it may have been resumed, or the Pod replaced
		}
	case state.ContainerCreating:
		warning, found := s.Warnings[pod.UID]
		isOfThisWait := found && !warning.Last.Before(waiting.Since)
		if isOfThisWait && !diagnose.IsCertain(&waiting) {
			waiting.Reason, waiting.Message = warning.Reason, warning.Message
		}
	}
	if waiting.Reason == "" {
		grace = max(grace, unexplainedGrace)
	}
	grace = graceLeft(grace, s.stall.For)
	return blocker{obstacle: waiting.Obstacle, onset: waiting.Since, reportAt: from.Add(grace), grace: grace, explain: explainWait(&waiting, pod, isPartialStart && !s.isWorkload())}, true
}

func explainWait(waiting *state.Waiting, pod *state.Pod, isPartialStart bool) func() diagnose.Explanation {
	return func() diagnose.Explanation {
		explanation := diagnose.ExplainWaiting(waiting, *pod)
		if isPartialStart {
			return diagnose.ExplainPartialStart(explanation)
		}
		return explanation
	}
}

// refusalBlocker finds a Job whose Pods are refused, and notes in status since when.
func (s *Observation) refusalBlocker(status *state.Stuck, grace time.Duration) (blocker, bool) {
	refusal := s.refusal()
	if refusal == nil {
		status.RefusedAt = time.Time{}
		return blocker{}, false
	}
	status.RefusedAt = clock.Later(cmp.Or(status.RefusedAt, refusal.NoticedAt), refusal.Since)
	grace = graceLeft(grace, s.stall.For)
	hasSomePods := s.Job.Active > 0 || s.Pods.HasLivePods()
	return blocker{
		obstacle: state.PodCreation, onset: refusal.Since, reportAt: status.RefusedAt.Add(grace), grace: grace, explain: explainWait(refusal, &state.Pod{}, hasSomePods),
	}, true
}

// refusal returns why the Job, which has too few Pods to get anywhere, cannot create one, or nil.
func (s *Observation) refusal() *state.Waiting {
	warning, found := s.Warnings[s.Job.UID]
	if !found || s.isWorkload() {
		return nil
	}
	since := clock.Later(clock.Later(s.Job.CreatedAt, s.Job.StartedAt), s.Pods.EndedAt)
	needed := 1
	if s.needsAllPods() {
		needed = int(*s.Job.Completions)
	}
	// Without its Pods, nothing tells an old refusal from a new one once the Job has had any.
	hadUnseenPods := (s.Pods.CreatedAt.IsZero() || s.Feeds.Of(PodFeed) == Refused) && s.Job.Succeeded+s.Job.Failed > 0
	isRefusedNow := !warning.Last.Before(since) && !hadUnseenPods
	hasEnoughPods := max(int(s.Job.Active), len(s.Pods.Unfinished)) >= needed
	if !isRefusedNow || hasEnoughPods {
		return nil
	}
	noticed := warning.First
	if noticed.Before(since) {
		noticed = warning.Last
	}
	return &state.Waiting{Obstacle: state.PodCreation, Since: since, NoticedAt: noticed, Reason: warning.Reason, Message: warning.Message}
}
