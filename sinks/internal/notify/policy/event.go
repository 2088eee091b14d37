package policy

import (
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// nameOf is that of the series' state.
func nameOf(e *event.Event) string { return e.Data.Namespace() + "/" + e.Data.Series.Name }

// ownName is that of the CronJob, or else the Job.
func ownName(e *event.Event) string {
	switch {
	case e.Data.CronJob != nil:
		return e.Data.CronJob.Name
	case e.Data.Job != nil:
		return e.Data.Job.Name
	}
	return ""
}

func isOfCronJobItself(e *event.Event) bool { return e.Data.CronJob != nil && e.Data.Job == nil }

// isOfSameCronJob goes by the name, which a CronJob keeps when it is deleted and created again.
func isOfSameCronJob(a, b *event.Event) bool {
	return a.Data.CronJob != nil && b.Data.CronJob != nil && ownName(a) == ownName(b)
}

// kindOf takes a CronJob's run for one whatever series it has joined, since more runs are sure to follow.
func kindOf(e *event.Event) event.SeriesKind {
	if e.Data.CronJob != nil {
		return event.SeriesCronJob
	}
	return e.Data.Series.Kind
}

// runOf is empty for an event about no Job.
func runOf(e *event.Event) string {
	if e.Data.Job == nil {
		return ""
	}
	return e.Data.Job.UID
}

// mayEndTrouble names the types that say how a run or a CronJob has ended.
func mayEndTrouble(t event.Type) bool {
	return t.IsVerdict() || t == event.CronJobRecovered || t == event.CronJobDeleted
}

func isTroubleType(t event.Type) bool {
	return needsRecovery(t) || t == event.JobLost || t == event.JobStuck || t == event.JobOverdue || t == event.JobRetrying
}

// isTrouble leaves out what the watcher calls harmless, such as a failure that makes a JobSet restart.
func isTrouble(e *event.Event) bool {
	return alert.IsSuspect(e) || isTroubleType(e.Type) && e.Data.Severity != event.SeverityInfo
}

// needsRecovery names the troubles whose end the watcher reports, for a CronJob, as cronjob.recovered.
func needsRecovery(t event.Type) bool {
	return t == event.JobFailed || t == event.CronJobMissed || t == event.CronJobStale
}

// withoutLog is for keeping an event that has been told. Its log is large, and should not lie in the saved state for months.
func withoutLog(e *event.Event) *event.Event {
	if e.Data.Cause == nil || e.Data.Cause.LogTail == "" {
		return e
	}
	e = new(*e)
	e.Data.Cause = new(*e.Data.Cause)
	e.Data.Cause.LogTail = ""
	return e
}
