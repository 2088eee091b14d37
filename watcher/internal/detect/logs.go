package detect

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// Log is one container's log that the rules want read.
type Log struct {
	JobUID, Namespace, Pod, Container string
	// Previous means that of the container's run before the present one.
	Previous bool

	failure  string // the key of the failure that it explains
	restarts int32  // tells one run of a followed container from the next
}

// logs is what has been asked of the caller, who does the reading.
type logs struct {
	tails    []Log
	fetching map[string]bool // by Job: one at a time bounds the requests for one with thousands of failing Pods
	followed map[string]Log  // by Job
	refollow []string
}

func newLogs() logs { return logs{fetching: map[string]bool{}, followed: map[string]Log{}} }

// TakeLogOrders returns the logs whose tails are wanted, each to be answered with ObserveLogTail. It also returns, by Job UID,
// the logs to follow for ObservePrinted from now on, where the zero Log means none.
func (k *Known) TakeLogOrders() (tails []Log, follow map[string]Log) {
	for _, uid := range k.logs.refollow {
		if follow == nil {
			follow = map[string]Log{}
		}
		follow[uid] = k.logs.followed[uid]
	}
	tails, k.logs.tails, k.logs.refollow = k.logs.tails, nil, nil
	return tails, follow
}

func (s *sighting) awaitsLog(failure *Failure) bool {
	return s.settings.LogLines > 0 && !failure.LogTried && failure.HasLog()
}

func (k *Known) orderLogs(known said, seen *sighting) {
	uid, isLive := seen.job.UID, known.Verdict == nil && !seen.muted
	if failure := seen.work.latest(seen.awaitsLog); failure != nil && isLive && !k.logs.fetching[uid] {
		k.logs.fetching[uid] = true
		k.logs.tails = append(k.logs.tails, Log{
			JobUID: uid, Namespace: seen.job.Namespace, Pod: failure.Cause.Pod, Container: failure.Cause.Container,
			Previous: failure.Restarted, failure: failure.Key,
		})
	}
	var follow Log
	if isLive && k.settings.ProgressFromLogs && seen.wishes.Progress == progressFromLogs {
		follow = seen.logToFollow()
	}
	if follow == k.logs.followed[uid] {
		return
	}
	k.logs.refollow = append(k.logs.refollow, uid)
	if k.logs.followed[uid] = follow; follow == (Log{}) {
		delete(k.logs.followed, uid)
	}
}

// logToFollow picks the work's container in the oldest Pod that runs. Several Pods would contradict each other.
func (s *sighting) logToFollow() Log {
	at := slices.IndexFunc(s.work.Pods, func(pod diagnose.Pod) bool { return pod.IsWorking() && !pod.Busy.Init && !pod.Busy.Backoff })
	if at < 0 {
		return Log{}
	}
	pod, names := &s.work.Pods[at], s.job.Containers
	container := pod.Busy.Container
	if i := slices.IndexFunc(names, s.workIn(pod, func(name string) bool { return slices.Contains(names, name) })); i >= 0 {
		container = names[i]
	}
	return Log{JobUID: s.job.UID, Namespace: s.job.Namespace, Pod: pod.Name, Container: container, restarts: pod.Restarts}
}

// ObserveLogTail takes the answer to an order. After a failed fetch, text is empty.
func (k *Known) ObserveLogTail(log Log, text string, now time.Time) []Notice {
	delete(k.logs.fetching, log.JobUID)
	if k.Work[log.JobUID] == nil {
		return nil
	}
	if failure := k.editWork(log.JobUID).latest(func(f *Failure) bool { return f.Key == log.failure }); failure != nil && failure.HasLog() {
		if failure.LogTried = failure.Restarted == log.Previous; text != "" {
			failure.Cause.LogTail = text
		}
	}
	return k.recall(log.JobUID, now)
}

// ObservePrinted takes a progress line from a followed log.
func (k *Known) ObservePrinted(jobUID string, printed Printed, now time.Time) []Notice {
	work, isTracked := k.Work[jobUID]
	if !isTracked || work.Printed != nil && !printed.At.After(work.Printed.At) { // a stream that is opened again repeats lines
		return nil
	}
	k.editWork(jobUID).Printed = &printed
	return k.recall(jobUID, now)
}

// dropLogText is for what was saved while watch.logLines was on.
func (w *Work) dropLogText() {
	for i := range w.Failures {
		failure := &w.Failures[i]
		if failure.Cause.LogTail = ""; failure.FromLog {
			failure.Cause.Message = ""
		}
	}
}
