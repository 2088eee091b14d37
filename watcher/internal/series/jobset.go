package series

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// jobSetRunOf returns what the record has of the Job's JobSet, or else a new run.
func jobSetRunOf(record state.Series, job *state.Job) state.JobSetRun {
	if record.JobSet != nil && record.JobSet.UID == job.Owner.UID {
		return *record.JobSet
	}
	return state.JobSetRun{UID: job.Owner.UID, Before: record.Results}
}

// noteJobSetEnding records that one of a JobSet's Jobs has failed or succeeded, which may take the others down.
func (s *Store) noteJobSetEnding(id event.SeriesKey, seen *rules.Observation) {
	record := s.records.get(id, seen.Now)
	run := jobSetRunOf(record, seen.Job)
	if ending := cmp.Or(seen.Job.Ending, seen.Attested); ending != nil && ending.At.After(run.EndedAt) {
		run.EndedAt = ending.At
		record.Once = isOnlyRun(id, record, seen.Job)
		record.JobSet = &run
		s.records.put(id, record, seen.Now)
	}
}

// withJobSetVerdict counts a JobSet as one run, which has failed if any of its Jobs has, until a later attempt has a success.
// Its Jobs do different work, so no duration is learned.
func withJobSetVerdict(record state.Series, found *rules.Finding, job *state.Job, now time.Time) state.Series {
	run := jobSetRunOf(record, job)
	attempt, _ := workload.JobSetRestarts(job)
	isRetryOfFailure := run.FailedJob == job.Name || attempt > run.FailedAttempt
	switch {
	case found.IsFailure():
		run.FailedJob, run.FailedAttempt = job.Name, attempt
		before := run.Before
		before.Ended = record.Ended // a counter must not fall
		record.Results = withVerdict(before, found, false, now)
	case run.FailedJob == "", isRetryOfFailure:
		run.FailedJob, run.FailedAttempt = "", 0
		record.Results = withVerdict(record.Results, found, false, now)
	}
	record.JobSet = &run
	return record
}
