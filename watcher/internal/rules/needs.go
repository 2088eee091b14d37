package rules

import (
	"cmp"
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Needs is what the rules want read for a Job, because no watch shows it. A zero field asks for nothing.
type Needs struct {
	// Tail is the log of a failure, Follow the one that prints progress, and LastPrinted one that may end with a progress line.
	Tail, Follow, LastPrinted pods.Log
	// Probe is a failure whose Pod's Events are to be searched for the probe behind it.
	Probe *state.Failure
	// Namespace asks whether the Job's namespace is being deleted.
	Namespace bool
}

// needs asks for what the Job's events will need, as soon as that is known.
func (s *Observation) needs() Needs {
	needs := Needs{Namespace: s.awaitsNamespace()}
	if failure := s.Pods.LastFailure(s.awaitsLog); failure != nil {
		needs.Tail = pods.Log{
			JobUID: s.Job.PodKey(), Namespace: s.Job.Namespace, Pod: failure.Cause.Pod, Container: failure.Cause.Container,
			Previous: failure.Restarted, FailureKey: failure.Key,
		}
	}
	if failure := cmp.Or(s.Pods.LastFailure(s.awaitsProbe), s.unclearedSuspect()); failure != nil {
		needs.Probe = new(failure.Failure)
	}
	if s.printsProgress() {
		needs.Follow, needs.LastPrinted = s.progressLogs()
	}
	return needs
}

// awaitsDetail reports whether a read that may tell more of the failure is still to be answered.
func (s *Observation) awaitsDetail(failure *state.FailedAttempt) bool {
	return s.awaitsLog(failure) || s.awaitsProbe(failure)
}

func (s *Observation) awaitsLog(failure *state.FailedAttempt) bool {
	return s.Settings.LogLines > 0 && !failure.LogTried && diagnose.HasLog(&failure.Failure)
}

// awaitsProbe reports whether only the Pod's Events can tell whether a probe was behind the failure.
// The kubelet's Event about the kill is no warning, and a second watch on Events would cost every cluster that has no such Job.
func (s *Observation) awaitsProbe(failure *state.FailedAttempt) bool {
	return failure.MayBeProbe && !failure.ProbeTried && s.Feeds.Of(WarningFeed) != Refused
}

// progressLogs follows the log of the oldest Pod that runs, since several Pods would contradict each other. When none runs, it has
// the end of the last log read once more: a stream is stopped with its container, and a quick container is never seen running at all.
func (s *Observation) progressLogs() (follow, last pods.Log) {
	printsNow := func(pod state.Pod) bool { return pod.IsWorking() && !pod.Busy.Init && !pod.Busy.Backoff }
	if at := slices.IndexFunc(s.Pods.Unfinished, printsNow); at >= 0 && s.Job.Ending == nil {
		pod := &s.Pods.Unfinished[at]
		follow = s.workLog(pod.Name, pod.DefaultContainer, pod.Restarts)
		follow.Container = cmp.Or(follow.Container, pod.Busy.Container)
	} else if pod := s.Pods.Unread; pod != nil {
		last = s.workLog(pod.Name, pod.DefaultContainer, pod.Restarts)
	}
	return follow, last
}

// workLog is that of the Pod's container that does the work. It names no container if none is known to.
func (s *Observation) workLog(pod, defaultContainer string, restarts int32) pods.Log {
	log, names := pods.Log{JobUID: s.Job.UID, Namespace: s.Job.Namespace, Pod: pod, Restarts: restarts}, s.Job.Containers
	if i := slices.IndexFunc(names, s.mainContainersOf(defaultContainer, func(name string) bool { return slices.Contains(names, name) })); i >= 0 {
		log.Container = names[i]
	}
	return log
}
