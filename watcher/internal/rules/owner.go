package rules

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const (
	// ReasonReplaced is the reason of a run that its CronJob has deleted for the next.
	ReasonReplaced = "Replaced"

	// A failure that is followed by a restart needs nobody, until it has happened this often: a JobSet may restart for ever.
	quietRestarts = 2
	// A JobSet that restarts deletes the failed Job, which takes its controller some seconds on a busy cluster.
	// It may create the next only when all the old Pods have stopped.
	restartDeleteWait, restartCreateWait = 30 * time.Second, 2 * time.Minute
	// A Job that is deleted within this time of a sibling's end was deleted by its JobSet.
	siblingWindow = 5 * time.Minute
)

func mayRestartQuietly(job *state.Job) bool {
	if !workload.IsJobSetChild(job) {
		return false
	}
	ofSet, ofJob := workload.JobSetRestarts(job)
	return ofSet+ofJob < quietRestarts
}

// awaitRestart returns until when the verdict of a failed Job waits to see whether its JobSet restarts. That is zero for no wait.
func awaitRestart(known *Memory, seen *Observation) time.Time {
	isDueNow := !seen.mayWait() || seen.IsAskedAbout || seen.Vanished
	if isDueNow || !mayRestartQuietly(seen.Job) {
		return time.Time{}
	}
	known.failedSeenAt = cmp.Or(known.failedSeenAt, seen.Now)
	if seen.isDeleted() {
		return known.failedSeenAt.Add(restartCreateWait)
	}
	return known.failedSeenAt.Add(restartDeleteWait)
}

// qualifyForJobSet lowers the severity of the verdicts that are part of a JobSet's ordinary work.
func qualifyForJobSet(found *Finding, seen *Observation) {
	job := seen.Job
	isRestarted := seen.Successor != nil && workload.IsRestartOf(seen.Successor, job)
	switch {
	case !workload.IsJobSetChild(job):
	case found.Type == event.JobFailed && isRestarted && mayRestartQuietly(job):
		found.severity, found.remark = event.SeverityInfo, "its JobSet has restarted it"
	case found.Type == event.JobAborted && found.At.Sub(seen.Series.SiblingEndedAt) < siblingWindow:
		found.severity, found.remark = event.SeverityInfo, "another Job of its JobSet had just ended"
	}
}

// qualifyReplaced gives its reason to the verdict of a run that was deleted for the next one.
// Nothing on the Job says who deleted it. But under Replace, the controller deletes each run that lasts until the next is due.
func qualifyReplaced(found *Finding, seen *Observation) {
	from := seen.Series.ReplacedFrom
	isUnexplainedDeletion := found.Type == event.JobAborted && found.explanation == nil
	wasNextDue := !from.IsZero() && !found.At.Before(from)
	if isUnexplainedDeletion && wasNextDue {
		found.Reason, found.Message = ReasonReplaced, "its CronJob's next run was due, and concurrencyPolicy is Replace"
	}
}
