package detect

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// printsProgress reports whether both the daemon and the Job have opted in.
func (s *observation) printsProgress() bool {
	return s.settings.ProgressFromLogs && s.annotations.Progress == annotations.ProgressFromLogs && !s.ignored
}

// requestProgress follows the log of work that runs. When none does, it has the end of the last log read once more:
// a stream is stopped with its container, and a quick container is never seen running at all.
func (r *logRequests) requestProgress(known jobMemory, seen *observation) {
	uid, isWanted := seen.job.UID, known.Verdict == nil && seen.printsProgress()
	var follow Log
	if isWanted && seen.job.Ending == nil {
		follow = seen.logToFollow()
	}
	if stopped := seen.history.Unread; stopped != nil && isWanted && follow.Pod == "" && !r.searching[uid] {
		r.searching[uid] = true
		log := seen.workLog(*stopped, "")
		log.ForProgress = true
		r.tails = append(r.tails, log)
	}
	if follow == r.followed[uid] {
		return
	}
	r.changedStreams = append(r.changedStreams, uid)
	r.followed[uid] = follow
	if follow == (Log{}) {
		delete(r.followed, uid)
	}
}

// logToFollow picks the oldest Pod that runs. Several Pods would contradict each other.
func (s *observation) logToFollow() Log {
	at := slices.IndexFunc(s.history.Unfinished, func(pod state.Pod) bool { return pod.IsWorking() && !pod.Busy.Init && !pod.Busy.Backoff })
	if at < 0 {
		return Log{}
	}
	pod := &s.history.Unfinished[at]
	return s.workLog(stoppedPodOf(pod), pod.Busy.Container)
}

func stoppedPodOf(pod *state.Pod) state.StoppedPod {
	return state.StoppedPod{Name: pod.Name, DefaultContainer: pod.DefaultContainer, Restarts: pod.Restarts}
}

// workLog is that of the Pod's container that does the work, or else that of fallback.
func (s *observation) workLog(pod state.StoppedPod, fallback string) Log {
	log, names := Log{JobUID: s.job.UID, Namespace: s.job.Namespace, Pod: pod.Name, Container: fallback, restarts: pod.Restarts}, s.job.Containers
	if i := slices.IndexFunc(names, s.mainContainersOf(pod.DefaultContainer, func(name string) bool { return slices.Contains(names, name) })); i >= 0 {
		log.Container = names[i]
	}
	return log
}

// ObservePrinted takes a progress line from a followed log.
func (d *LogDetector) ObservePrinted(jobUID string, printed state.Printed, now time.Time) []event.Notice {
	if !d.notePrinted(jobUID, printed) {
		return nil
	}
	return d.jobs.reevaluate(jobUID, now)
}

// ObserveLastPrinted takes the answer to a request that is ForProgress. If the log has no such line, or cannot be read, printed is zero.
func (d *LogDetector) ObserveLastPrinted(log Log, printed state.Printed, now time.Time) []event.Notice {
	delete(d.requests.searching, log.JobUID)
	if stopped := d.pods.get(log.JobUID).Unread; stopped != nil && stopped.Name == log.Pod && stopped.Restarts == log.restarts {
		d.pods.edit(log.JobUID).Unread = nil
	}
	if !printed.At.IsZero() {
		d.notePrinted(log.JobUID, printed)
	}
	return d.jobs.reevaluate(log.JobUID, now)
}

func (d *LogDetector) notePrinted(jobUID string, printed state.Printed) (isNew bool) {
	history, isTracked := d.State.Pods[jobUID]
	if !isTracked || history.Printed != nil && !printed.At.After(history.Printed.At) { // a log that is opened again repeats lines
		return false
	}
	d.pods.edit(jobUID).Printed = &printed
	return true
}

// awaitLastProgress returns until when a Job that has ended waits for its last progress line, which must come before its verdict.
func awaitLastProgress(known *jobMemory, seen *observation, ending *state.Ending) time.Time {
	ranToItsEnd := ending.Outcome == event.OutcomeSucceeded || ending.Outcome == event.OutcomeFailed
	endedLongAgo := seen.listed || seen.vanished || known.foundEnded
	if !seen.printsProgress() || !ranToItsEnd || endedLongAgo || seen.noWait || seen.job.Foreign || seen.feeds.states[PodFeed] == Refused {
		return time.Time{}
	}
	if !seen.podsAreBehind() && seen.history.Unread == nil || !known.mayWaitForCause(seen.now) {
		return time.Time{}
	}
	return known.verdictDeadline
}
