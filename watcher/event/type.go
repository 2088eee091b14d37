package event

import "strings"

// Type says what happened. Later releases add types, so receivers should pass over unknown ones.
type Type string

const typePrefix = "jobherald."

// The verdicts. Every Job ends in exactly one.
const (
	JobSucceeded Type = typePrefix + "job.succeeded"
	JobFailed    Type = typePrefix + "job.failed"
	JobAborted   Type = typePrefix + "job.aborted"
	JobLost      Type = typePrefix + "job.lost"
)

// The routine events of a Job's life.
const (
	JobStarted   Type = typePrefix + "job.started"
	JobSuspended Type = typePrefix + "job.suspended"
	JobResumed   Type = typePrefix + "job.resumed"
	JobDeleted   Type = typePrefix + "job.deleted"
	JobProgress  Type = typePrefix + "job.progress"
)

// The troubles of a Job that has no verdict yet.
const (
	JobRetrying Type = typePrefix + "job.retrying"
	JobStuck    Type = typePrefix + "job.stuck"
	JobUnstuck  Type = typePrefix + "job.unstuck"
	JobOverdue  Type = typePrefix + "job.overdue"
)

// The events about a CronJob. They have no Job.
const (
	CronJobMissed    Type = typePrefix + "cronjob.missed"
	CronJobRecovered Type = typePrefix + "cronjob.recovered"
	CronJobStale     Type = typePrefix + "cronjob.stale"
	CronJobSuspended Type = typePrefix + "cronjob.suspended"
	CronJobResumed   Type = typePrefix + "cronjob.resumed"
	CronJobDeleted   Type = typePrefix + "cronjob.deleted"
)

// CheckTest is what `jobherald check --send` posts. It is about no Job.
const CheckTest Type = typePrefix + "check.test"

// Types lists what the daemon can send.
func Types() []Type {
	return []Type{
		JobStarted, JobSuspended, JobResumed, JobSucceeded, JobFailed, JobAborted, JobLost, JobDeleted,
		JobRetrying, JobProgress, JobStuck, JobUnstuck, JobOverdue, CronJobMissed, CronJobRecovered,
		CronJobStale, CronJobSuspended, CronJobResumed, CronJobDeleted,
	}
}

// IsVerdict reports whether t says how a Job ended.
func (t Type) IsVerdict() bool {
	return t == JobSucceeded || t == JobFailed || t == JobAborted || t == JobLost
}

// State is the one that a series has while an event of this type is its trouble.
func (t Type) State() State { return states[t] }

var states = map[Type]State{
	JobFailed: StateFailing, JobLost: StateFailing, JobStuck: StateStuck, CronJobStale: StateStale, JobAborted: StateStale,
	CronJobMissed: StateMissed, JobOverdue: StateOverdue, JobSucceeded: StateSuspect, JobRetrying: StateRetrying,
}

// CanFlap reports whether t is trouble that counts towards flapping.
func (t Type) CanFlap() bool { return t == JobFailed || t == CronJobMissed }

// Short is t as the configuration spells it, such as "job.failed".
func (t Type) Short() string {
	return strings.TrimPrefix(string(t), typePrefix)
}
