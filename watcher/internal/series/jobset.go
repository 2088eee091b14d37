package detect

import (
	"cmp"
	"strconv"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// A JobSet is not read, so that jobherald needs no rights to it. All of this goes by its Jobs.
const (
	// The first label counts the restarts of the whole JobSet, and the second those of one of its Jobs.
	restartLabel, jobRestartLabel = "jobset.sigs.k8s.io/restart-attempt", "jobset.sigs.k8s.io/job-restart-attempt"
	// A failure that is followed by a restart needs nobody, until it has happened this often: a JobSet may restart for ever.
	quietRestarts = 2
	// A JobSet that restarts deletes the failed Job, which takes its controller some seconds on a busy cluster.
	// It may create the next only when all the old Pods have stopped.
	restartDeleteWait, restartCreateWait = 30 * time.Second, 2 * time.Minute
	// A Job that is deleted within this time of a sibling's end was deleted by its JobSet.
	siblingWindow = 5 * time.Minute
)

// IsJobSetChild reports whether a JobSet controls the Job.
func IsJobSetChild(job *state.Job) bool {
	kind, _ := event.SeriesSource{Owner: job.Owner}.Identify()
	return kind == event.SeriesJobSet
}

func restartsOf(job *state.Job, label string) int {
	count, _ := strconv.Atoi(job.Labels[label])
	return count
}

// isRestartOf reports whether job is of a later attempt than failed, in the same JobSet.
func isRestartOf(job, failed *state.Job) bool {
	if !IsJobSetChild(job) || failed.Owner == nil || job.Owner.UID != failed.Owner.UID {
		return false
	}
	return restartsOf(job, restartLabel) > restartsOf(failed, restartLabel) ||
		job.Name == failed.Name && restartsOf(job, jobRestartLabel) > restartsOf(failed, jobRestartLabel)
}

func mayRestartQuietly(job *state.Job) bool {
	return IsJobSetChild(job) && restartsOf(job, restartLabel)+restartsOf(job, jobRestartLabel) < quietRestarts
}

// awaitRestart returns until when the verdict of a failed Job waits to see whether its JobSet restarts. That is zero for no wait.
func awaitRestart(known *jobMemory, seen *observation) time.Time {
	if seen.noWait || seen.ignored || seen.isAskedAbout || seen.vanished || !mayRestartQuietly(seen.job) {
		return time.Time{}
	}
	known.failedSeenAt = cmp.Or(known.failedSeenAt, seen.now)
	if seen.gone || !seen.job.DeletedAt.IsZero() {
		return known.failedSeenAt.Add(restartCreateWait)
	}
	return known.failedSeenAt.Add(restartDeleteWait)
}

// noteJobSetEnding records that one of a JobSet's Jobs has ended. Its verdict may come after those of the Jobs that this takes down.
func (d *shared) noteJobSetEnding(seen *observation) {
	ending := cmp.Or(seen.job.Ending, seen.record)
	if ending == nil || !IsJobSetChild(seen.job) {
		return
	}
	record := d.series.get(seen.series, seen.now)
	run := jobSetRunOf(record, seen.job)
	if ending.At.After(run.EndedAt) {
		run.EndedAt = ending.At
		record.JobSet = &run
		d.series.put(seen.series, record, seen.now)
	}
}

func jobSetRunOf(record state.Series, job *state.Job) state.JobSetRun {
	if record.JobSet != nil && record.JobSet.UID == job.Owner.UID {
		return *record.JobSet
	}
	return state.JobSetRun{UID: job.Owner.UID, Before: record.Results}
}

// qualifyForJobSet marks the verdicts that are part of a JobSet's ordinary work as no trouble.
func (d *shared) qualifyForJobSet(found *finding, seen *observation) {
	job := seen.job
	switch {
	case !IsJobSetChild(job):
	case found.eventType == event.JobFailed && seen.successor != nil && mayRestartQuietly(job) && isRestartOf(seen.successor, job):
		found.severity, found.remark = event.SeverityInfo, "its JobSet has restarted it"
	case found.eventType == event.JobAborted:
		if run := jobSetRunOf(d.series.get(seen.series, seen.now), job); found.At.Sub(run.EndedAt) < siblingWindow {
			found.severity, found.remark = event.SeverityInfo, "another Job of its JobSet had just ended"
		}
	}
}

// withJobSetVerdict counts a JobSet as one run, which has failed if any of its Jobs has, until a later attempt has a success.
// Its Jobs do different work, so no duration is learned.
func withJobSetVerdict(record state.Series, found finding, seen *observation) state.Series {
	job := seen.job
	run, attempt := jobSetRunOf(record, job), restartsOf(job, restartLabel)
	switch {
	case found.isFailure():
		run.FailedJob, run.FailedAttempt = job.Name, attempt
		record.Results = withVerdict(run.Before, found, false, seen.now)
	case run.FailedJob == "" || run.FailedJob == job.Name || attempt > run.FailedAttempt:
		run.FailedJob, run.FailedAttempt = "", 0
		record.Results = withVerdict(record.Results, found, false, seen.now)
	}
	record.JobSet = &run
	return record
}
