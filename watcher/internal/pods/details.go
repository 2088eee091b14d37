package pods

import (
	"cmp"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Log names the log of one of a Job's containers.
type Log struct {
	JobUID, Namespace, Pod, Container string
	// Previous means that of the container's run before the present one.
	Previous bool
	// FailureKey is set if the log is to explain a failure.
	FailureKey string
	// Restarts tells one run of a container from the next.
	Restarts int32
}

// failure returns nil if the Job has no failure with that key any more. The caller may change the result.
func (s *Store) failure(jobUID, key string) *state.FailedAttempt {
	if s.summaries[jobUID] == nil {
		return nil
	}
	return s.edit(jobUID).LastFailure(func(f *state.FailedAttempt) bool { return f.Key == key })
}

// SetTail takes the end of a failed container's log. After a failed fetch, text is empty.
func (s *Store) SetTail(log Log, text string) {
	if failure := s.failure(log.JobUID, log.FailureKey); failure != nil && diagnose.HasLog(&failure.Failure) {
		failure.LogTried = failure.Restarted == log.Previous
		failure.Cause.LogTail = cmp.Or(text, failure.Cause.LogTail)
	}
}

// SetProbe takes the probe that had a container killed, which is empty if none did or the Events cannot be read.
func (s *Store) SetProbe(jobUID, failureKey, probe string) {
	if failure := s.failure(jobUID, failureKey); failure != nil {
		failure.ProbeTried, failure.Probe = true, probe
	} else if suspect := s.Get(jobUID).Suspect; suspect != nil && suspect.Key == failureKey {
		s.edit(jobUID).Suspect = &state.FailedAttempt{Failure: suspect.Failure, SeenAt: suspect.SeenAt, ProbeTried: true, Probe: probe}
	}
}

// SetPrinted takes a progress line, and reports whether it is new. A log that is opened again repeats lines.
func (s *Store) SetPrinted(jobUID string, printed state.Printed) (isNew bool) {
	summary := s.summaries[jobUID]
	if summary == nil {
		return false
	}
	if last := summary.Printed; last != nil && !printed.At.After(last.At) {
		return false
	}
	s.edit(jobUID).Printed = &printed
	return true
}

// SetLastPrinted takes the last progress line of a container that has stopped. If its log has none, or cannot be read, printed is zero.
func (s *Store) SetLastPrinted(log Log, printed state.Printed) {
	unread := s.Get(log.JobUID).Unread
	isThatRun := unread != nil && unread.Name == log.Pod && unread.Restarts == log.Restarts
	if isThatRun {
		s.edit(log.JobUID).Unread = nil
	}
	if !printed.At.IsZero() {
		s.SetPrinted(log.JobUID, printed)
	}
}
