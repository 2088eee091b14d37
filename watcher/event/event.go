// Package event holds the types that jobherald puts on the wire: one CloudEvent 1.0
// in structured JSON. It needs only the standard library, so that receivers can import it.
package event

import (
	"cmp"
	"time"
)

// ContentType is the media type of an encoded Event.
const ContentType = "application/cloudevents+json"

// Event says that one thing happened to one Job, or to one CronJob.
type Event struct {
	SpecVersion string `json:"specversion"`
	// ID is opaque, and the same from every replica and on every redelivery.
	ID     string `json:"id"`
	Source string `json:"source"`
	Type   Type   `json:"type"`
	// Subject is the Job's "namespace/name", or the CronJob's in an event about no Job.
	Subject string `json:"subject,omitempty"`
	// Time is when it happened, not when it was noticed.
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            Data      `json:"data"`
}

// New wraps data in its CloudEvents envelope, and gives it the usual severity if it has none.
func New(id string, eventType Type, at time.Time, data Data) Event {
	data.Severity = cmp.Or(data.Severity, severityOf(eventType, data))
	e := Event{
		SpecVersion:     "1.0",
		ID:              id,
		Source:          "/clusters/" + data.Cluster,
		Type:            eventType,
		Time:            at.UTC().Truncate(time.Second),
		DataContentType: "application/json",
		Data:            data,
	}
	if data.Job != nil {
		e.Subject = data.Job.Namespace + "/" + data.Job.Name
	} else if data.CronJob != nil {
		e.Subject = data.CronJob.Namespace + "/" + data.CronJob.Name
	}
	return e
}

// Data is an event's payload.
type Data struct {
	Cluster string `json:"cluster"`
	// Summary is one sentence for a person. Its wording may change between releases.
	Summary string `json:"summary"`
	// Reason and Message come from the Job condition behind the event, or say why a Job is stuck or a run was missed.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Evidence is set when a verdict was not read from the Job itself.
	Evidence Evidence `json:"evidence,omitempty"`
	// Truncated is set when text, labels or annotations were cut to keep the event small.
	Truncated bool `json:"truncated,omitempty"`
	// Job is nil in the events about a CronJob, and in CheckTest.
	Job *Job `json:"job,omitempty"`
	// CronJob is set in the events about a CronJob, and in those about its runs.
	CronJob *CronJob `json:"cronJob,omitempty"`
	// Cause is set, where it is known, in JobFailed, JobRetrying and JobStuck, and with AnomalyOOM and AnomalyProbe.
	Cause *Cause `json:"cause,omitempty"`
	// Progress is set in JobProgress.
	Progress *Progress `json:"progress,omitempty"`
	Severity Severity  `json:"severity,omitempty"`
	// Series is nil in CheckTest.
	Series *Series `json:"series,omitempty"`
	// Anomaly is set in JobSucceeded, for a run that was far quicker or slower than it should be, or was cut short.
	Anomaly Anomaly `json:"anomaly,omitempty"`
	// Result is what the work wrote to its termination log, as written. It is set in JobSucceeded, for a Job with jobherald/result.
	Result string `json:"result,omitempty"`
	// Runbook is the URL in the annotation jobherald/runbook.
	Runbook string `json:"runbook,omitempty"`
}

// Job describes the Job, or the workload of another kind, as it was when the event happened.
type Job struct {
	// APIVersion and Kind are empty in an event that an earlier release stored, which is about a Job.
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	// Run is set when an object that had ended runs again, and tells its runs apart.
	Run string `json:"run,omitempty"`
	// Child means that its owner is watched, and speaks for it: it has no series or alert of its own.
	Child  bool              `json:"child,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations holds only those that watch.includeAnnotations lists.
	Annotations map[string]string `json:"annotations,omitempty"`
	Owner       *Owner            `json:"owner,omitempty"`
	Outcome     Outcome           `json:"outcome"`
	CreatedAt   time.Time         `json:"createdAt"`
	// StartedAt is the latest start: Kubernetes resets it when a Job resumes.
	StartedAt       time.Time `json:"startedAt,omitzero"`
	FinishedAt      time.Time `json:"finishedAt,omitzero"`
	DurationSeconds *int64    `json:"durationSeconds,omitempty"`
	// Completions is nil for a work queue.
	Completions *int32 `json:"completions,omitempty"`
	// Active, Succeeded and Failed count Pods. They lag, and never decide the outcome.
	Active    int32 `json:"active"`
	Succeeded int32 `json:"succeeded"`
	Failed    int32 `json:"failed"`
	// Restarts counts the containers that were restarted in place, over all of the Job's Pods.
	Restarts int32 `json:"restarts"`
}

// CronJob describes a CronJob or the schedule of a workload, and one of its runs.
type CronJob struct {
	// APIVersion and Kind are empty for a CronJob.
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	// Labels is set in an event about no Job: the CronJob's own, and over them those that it gives its Jobs.
	Labels   map[string]string `json:"labels,omitempty"`
	Schedule string            `json:"schedule,omitempty"`
	TimeZone string            `json:"timeZone,omitempty"`
	// ScheduledAt is when the run was due. A manual run has no such time.
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	Manual      bool      `json:"manual,omitempty"`
	// ConsecutiveFailures counts the runs that have failed since the last success, this one included.
	ConsecutiveFailures int `json:"consecutiveFailures"`
	// RecoveredAfter is, in CronJobRecovered, how many runs had failed in a row. It is 0 after misses alone.
	RecoveredAfter int `json:"recoveredAfter,omitempty"`
	// SuccessWithinSeconds is, in an event about no Job, how long the CronJob may go without a success. It is 0 for no limit.
	SuccessWithinSeconds int64 `json:"successWithinSeconds,omitempty"`
	// Deleted means that the CronJob is gone and no other has taken its name, so that no run will follow.
	Deleted bool `json:"deleted,omitempty"`
}

// Cause says why an attempt failed, or why a Job cannot move.
type Cause struct {
	// Reason is one word, Kubernetes's own where it has one, such as OOMKilled, Evicted or ImagePullBackOff.
	Reason    string `json:"reason"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	// Init is set if Container is an init container, which a native sidecar is too.
	Init bool   `json:"init,omitempty"`
	Node string `json:"node,omitempty"`
	// ExitCode is nil unless the container ended by itself.
	ExitCode *int32 `json:"exitCode,omitempty"`
	// Signal names the signal that the exit code stands for, such as SIGKILL.
	Signal string `json:"signal,omitempty"`
	// MemoryLimit is the limit that an OOMKilled container had.
	MemoryLimit string `json:"memoryLimit,omitempty"`
	// FailedIndexes lists those of an Indexed Job, as in "1,3-5".
	FailedIndexes string `json:"failedIndexes,omitempty"`
	// Sidecars names the containers that keep the Pod alive after Container, the work, has ended.
	Sidecars []string `json:"sidecars,omitempty"`
	// Message is the container's termination message, or what Kubernetes said.
	Message string `json:"message,omitempty"`
	// LogTail is the end of the container's log. It needs watch.logLines.
	LogTail string `json:"logTail,omitempty"`
	// Hint is one sentence on what to do. Its wording may change between releases.
	Hint string `json:"hint,omitempty"`
	// PodGone means that Pod has been deleted or is about to be, so that its log cannot be read from the cluster.
	PodGone bool `json:"podGone,omitempty"`
}

// Progress says how far a Job has come.
type Progress struct {
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
	Note  string `json:"note,omitempty"`
}

// Owner is the object that controls a Job, such as a CronJob.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Outcome is how a Job ended.
type Outcome string

// The outcomes.
const (
	OutcomeUnfinished Outcome = "unfinished"
	OutcomeSucceeded  Outcome = "succeeded"
	OutcomeFailed     Outcome = "failed"
	OutcomeAborted    Outcome = "aborted"
	OutcomeUnknown    Outcome = "unknown"
)

// Verdict is the type of event that tells of a run's end with this outcome.
func (o Outcome) Verdict() Type { return verdicts[o] }

var verdicts = map[Outcome]Type{OutcomeSucceeded: JobSucceeded, OutcomeFailed: JobFailed, OutcomeAborted: JobAborted, OutcomeUnknown: JobLost}

// Evidence names the source of a verdict.
type Evidence string

// EvidenceEvents marks a verdict read from the Job controller's Events, after the Job was gone.
const EvidenceEvents Evidence = "events"
