package detect

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

const (
	// Sidecars that stop by themselves do so soon, and no wait will stop the others.
	sidecarGrace = 30 * time.Second
	// A wait with no error on record may be just a large image, or a busy node.
	unexplainedGrace = 2 * time.Minute
)

// blockage is one thing that holds a Job up, and when it will have lasted long enough to report.
type blockage struct {
	obstacle      diagnose.Obstacle
	onset, ripeAt time.Time
	explain       func() diagnose.Explanation
}

// survey sums up what holds a Job up.
type survey struct {
	// first has been ripe the longest, and persists says that one of the kind last reported still is.
	first      *blockage
	persists   bool
	nextRipeAt time.Time
	working    bool
	// movesUnseen means that the Job has got the Pod that it was refused, though the watcher may not read it.
	movesUnseen bool
}

func surveyObstacles(seen *sighting, state *Stuck) survey {
	s := survey{movesUnseen: seen.feeds.states[Pods] == Refused && state.Obstacle == diagnose.PodCreation && seen.job.Active > 0}
	grace := seen.wishes.stuckAfter(seen.settings)
	consider := func(b blockage) {
		if seen.now.Before(b.ripeAt) {
			s.nextRipeAt = sooner(s.nextRipeAt, b.ripeAt)
			return
		}
		if s.persists = s.persists || b.obstacle == state.Obstacle; s.first == nil || b.ripeAt.Before(s.first.ripeAt) {
			s.first = &b
		}
	}
	pods := seen.work.Pods
	for i := range pods {
		if b, found := seen.sidecarBlockage(&pods[i], grace); found {
			consider(b)
		} else {
			s.working = s.working || pods[i].IsWorking()
		}
	}
	for i := range pods {
		if b, found := seen.podBlockage(&pods[i], grace, s.working); found {
			consider(b)
		}
	}
	refusal := seen.refusal()
	if refusal == nil {
		state.RefusedAt = time.Time{}
		return s
	}
	state.RefusedAt = later(cmp.Or(state.RefusedAt, refusal.NoticedAt), refusal.Since)
	consider(blockage{diagnose.PodCreation, refusal.Since, state.RefusedAt.Add(grace), func() diagnose.Explanation { return refusal.Explain(diagnose.Pod{}) }})
	return s
}

func (s *sighting) podBlockage(pod *diagnose.Pod, grace time.Duration, othersWork bool) (blockage, bool) {
	if pod.Trouble == nil {
		return blockage{}, false
	}
	trouble := *pod.Trouble
	from := later(trouble.Since, trouble.NoticedAt)
	switch trouble.Obstacle {
	case diagnose.Unschedulable, diagnose.Terminating:
		// While other Pods work or take their turns, the Job moves, and this one may only be next in line.
		if othersWork {
			return blockage{}, false
		}
		if from = later(from, s.work.FinishedAt); trouble.Obstacle == diagnose.Terminating {
			from = later(from, later(s.job.StartedAt, s.work.CreatedAt)) // it may have been resumed, or the Pod replaced
		}
	case diagnose.ContainerCreating:
		if warning, found := s.warnings[pod.UID]; found && !warning.Last.Before(trouble.Since) {
			trouble.Reason, trouble.Message = warning.Reason, warning.Message
		}
	}
	if trouble.Reason == "" {
		grace = max(grace, unexplainedGrace)
	}
	return blockage{trouble.Obstacle, trouble.Since, from.Add(grace), func() diagnose.Explanation { return trouble.Explain(*pod) }}, true
}

// refusal returns why the Job, which has no Pod, cannot create one, or nil.
func (s *sighting) refusal() *diagnose.Trouble {
	warning, found := s.warnings[s.job.UID]
	since := later(later(s.job.CreatedAt, s.job.StartedAt), s.work.EndedAt)
	// Without its Pods, nothing tells an old refusal from a new one once the Job has had any.
	hadUnseenPods := (s.work.CreatedAt.IsZero() || s.feeds.states[Pods] == Refused) && s.job.Succeeded+s.job.Failed > 0
	if !found || warning.Last.Before(since) || s.job.Active > 0 || len(s.work.Pods) > 0 || hadUnseenPods {
		return nil
	}
	noticed := warning.First
	if noticed.Before(since) {
		noticed = warning.Last
	}
	return &diagnose.Trouble{Obstacle: diagnose.PodCreation, Since: since, NoticedAt: noticed, Reason: warning.Reason, Message: warning.Message}
}

// sidecarBlockage finds a Pod whose work has ended, and that only sidecars keep alive.
func (s *sighting) sidecarBlockage(pod *diagnose.Pod, grace time.Duration) (blockage, bool) {
	if len(pod.Containers) == 0 || pod.Stopping {
		return blockage{}, false
	}
	isWork := s.workIn(pod, func(name string) bool {
		return slices.ContainsFunc(pod.Containers, func(c diagnose.Container) bool { return c.Name == name })
	})
	var work diagnose.Container
	var endedAt time.Time
	var sidecars []string
	for _, c := range pod.Containers {
		switch {
		case isWork(c.Name) && c.EndedAt.IsZero():
			return blockage{}, false
		case isWork(c.Name):
			if endedAt = later(endedAt, c.EndedAt); work.ExitCode == 0 {
				work = c
			}
		case c.EndedAt.IsZero():
			sidecars = append(sidecars, c.Name)
		}
	}
	ripeAt := endedAt.Add(min(grace, sidecarGrace))
	failure := s.work.latest(func(f *Failure) bool { return f.Cause.Pod == pod.Name && f.Cause.Container == work.Name })
	if failure != nil && s.awaitsLog(failure) {
		ripeAt = later(ripeAt, failure.SeenAt.Add(causeWait))
	}
	return blockage{diagnose.SidecarRunning, endedAt, ripeAt, func() diagnose.Explanation {
		explanation := diagnose.ExplainSidecars(*pod, work, sidecars)
		if failure != nil {
			explanation.Cause.LogTail = failure.Cause.LogTail
		}
		return explanation
	}}, !endedAt.IsZero()
}

// workIn returns the test for the containers that do a Pod's work. The others are sidecars.
func (s *sighting) workIn(pod *diagnose.Pod, exists func(name string) bool) func(name string) bool {
	for _, named := range [...]string{s.wishes.MainContainer, pod.DefaultContainer} {
		if exists(named) {
			return func(name string) bool { return name == named }
		}
	}
	own := s.job.Containers
	return func(name string) bool {
		isInjected := len(own) > 0 && !slices.Contains(own, name)
		// A template's only container is the work, whatever it is called.
		return !isInjected && (len(own) == 1 || !s.settings.Sidecars.Match(name))
	}
}
