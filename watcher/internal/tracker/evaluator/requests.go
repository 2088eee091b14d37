package detect

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Log is one container's log that the rules want read.
type Log struct {
	JobUID, Namespace, Pod, Container string
	// Previous means that of the container's run before the present one.
	Previous bool
	// ForProgress means that of its tail only the last progress line is wanted, for ObserveLastPrinted.
	ForProgress bool

	failure  string // the key of the failure that it explains
	restarts int32  // tells one run of a followed container from the next
}

// logRequests is what has been asked of the caller, who does the reading.
type logRequests struct {
	tails          []Log
	fetching       map[string]bool // by Job: one at a time bounds the requests for one with thousands of failing Pods
	searching      map[string]bool // the same for requests that are ForProgress
	followed       map[string]Log  // by Job
	changedStreams []string
}

// LogDetector says which logs the rules need, and takes what they hold. The caller does the reading.
type LogDetector struct {
	*shared
	jobs     *JobDetector
	pods     *podStore
	requests *logRequests
}

func newLogRequests() *logRequests {
	return &logRequests{fetching: map[string]bool{}, searching: map[string]bool{}, followed: map[string]Log{}}
}

// TakeRequests returns the logs whose tails are wanted, each to be answered with ObserveTail. It also returns, by Job UID,
// the logs to follow for ObservePrinted from now on, where the zero Log means none.
func (d *LogDetector) TakeRequests() (tails []Log, follow map[string]Log) {
	for _, uid := range d.requests.changedStreams {
		if follow == nil {
			follow = map[string]Log{}
		}
		follow[uid] = d.requests.followed[uid]
	}
	tails, d.requests.tails, d.requests.changedStreams = d.requests.tails, nil, nil
	return tails, follow
}

func (s *observation) awaitsLog(failure *state.FailedAttempt) bool {
	return s.settings.LogLines > 0 && !failure.LogTried && diagnose.HasLog(&failure.Failure)
}

func (r *logRequests) request(known jobMemory, seen *observation) {
	uid, isLive := seen.job.UID, known.Verdict == nil && !seen.ignored
	if failure := seen.history.latest(seen.awaitsLog); failure != nil && isLive && !r.fetching[uid] {
		r.fetching[uid] = true
		r.tails = append(r.tails, Log{
			JobUID: uid, Namespace: seen.job.Namespace, Pod: failure.Cause.Pod, Container: failure.Cause.Container,
			Previous: failure.Restarted, failure: failure.Key,
		})
	}
	r.requestProgress(known, seen)
}

// ObserveTail takes the answer to a request. After a failed fetch, text is empty.
func (d *LogDetector) ObserveTail(log Log, text string, now time.Time) []event.Notice {
	delete(d.requests.fetching, log.JobUID)
	if d.State.Pods[log.JobUID] == nil {
		return nil
	}
	if failure := d.pods.edit(log.JobUID).latest(func(f *state.FailedAttempt) bool { return f.Key == log.failure }); failure != nil && diagnose.HasLog(&failure.Failure) {
		failure.LogTried = failure.Restarted == log.Previous
		if text != "" {
			failure.Cause.LogTail = text
		}
	}
	return d.jobs.reevaluate(log.JobUID, now)
}

// dropLogText is for what was saved while watch.logLines was on.
func (h *podHistory) dropLogText() {
	for i := range h.Failures {
		failure := &h.Failures[i]
		failure.Cause.LogTail = ""
		if failure.FromLog {
			failure.Cause.Message = ""
		}
	}
}
