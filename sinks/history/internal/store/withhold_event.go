package store

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// This file lists what a caller may see who lacks some right. A field, a type or a reason that it does not name is withheld.

// The reasons of a cause, or of a Job that retries or is stuck, by where they and the text that goes with them are read.
var (
	reasonsOfJob = []string{"", "Lost", reasonUnexplained, reasonUnrecorded, "BackoffLimitExceeded", "FailedIndexes", "MaxFailedIndexesExceeded", "NotStarted", "Queued", "Suspended"}
	reasonsOfPod = []string{
		"Error", "OOMKilled", "StartError", "ContainerCannotRun", "Evicted", "Preempted", "NodeLost", "Restarted", "PodFailurePolicy", "Deleted",
		"ImagePull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ContainerConfig", "CreateContainerConfigError",
		"CreateContainerError", "Unschedulable", "ContainerCreating", "InitContainer", "SidecarRunning", "CrashLoop", "CrashLoopBackOff", "Terminating",
	}
	reasonsOfEvent = []string{"PodCreation", "FailedCreate"}
)

// reasonsOfCronJob are those of the events about a CronJob that quote no Kubernetes Event.
var reasonsOfCronJob = []string{"", "Forbid", "StartingDeadline", "Deleted", "Suspended", "Running", "NotScheduled", "Failing", "Replaced", "PromiseRelaxed"}

func reasonNeeds(reason string) Rights {
	switch {
	case slices.Contains(reasonsOfJob, reason):
		return 0
	case slices.Contains(reasonsOfPod, reason):
		return ListPods
	case slices.Contains(reasonsOfEvent, reason):
		return ListEvents
	}
	return ListPods | ListEvents
}

func shortCauseNeeds(text string) Rights {
	reason, _, hasExitCode := strings.Cut(text, event.ExitCodeSeparator)
	if hasExitCode {
		return reasonNeeds(reason) | ListPods
	}
	return reasonNeeds(reason)
}

func causeNeeds(cause *event.Cause) Rights {
	switch {
	case cause == nil:
		return 0
	case cause.Pod != "":
		return reasonNeeds(cause.Reason) | ListPods
	}
	return reasonNeeds(cause.Reason)
}

// messageNeeds is about data.reason and data.message.
func messageNeeds(e *event.Event) Rights {
	switch e.Type {
	case event.JobStarted, event.JobSuspended, event.JobResumed, event.JobSucceeded, event.JobFailed, event.JobLost, event.JobDeleted, event.JobProgress, event.JobOverdue:
		return 0 // they are those of the Job's condition
	case event.JobAborted:
		if e.Data.Reason == "" || e.Data.Job.IsWorkload() {
			return 0
		}
		return ListCronJobs
	case event.JobRetrying, event.JobStuck, event.JobUnstuck:
		return reasonNeeds(e.Data.Reason) | causeNeeds(e.Data.Cause)
	case event.CronJobMissed, event.CronJobStale, event.CronJobRecovered, event.CronJobSuspended, event.CronJobResumed, event.CronJobDeleted:
		if slices.Contains(reasonsOfCronJob, e.Data.Reason) {
			return ListCronJobs | ListSchedule
		}
		return ListCronJobs | ListSchedule | ListEvents
	}
	return allRights
}

// progressNeeds nothing for what the Job's own count of completions says. All else was printed.
func progressNeeds(data *event.Data) Rights {
	if data.Job == nil || data.Job.Completions == nil {
		return GetLogs
	}
	if counted := (event.Progress{Done: int64(data.Job.Succeeded), Total: int64(*data.Job.Completions)}); *data.Progress == counted {
		return 0
	}
	return GetLogs
}

// runbookNeeds asks for each object that the annotation may be on.
func runbookNeeds(data *event.Data) Rights {
	if data.CronJob == nil {
		return ListKind
	}
	return ListKind | ListCronJobs | ListSchedule
}

func anomalyNeeds(anomaly event.Anomaly) Rights {
	switch anomaly {
	case "", event.AnomalyFast, event.AnomalySlow:
		return 0
	case event.AnomalyProbe:
		return ListPods | ListEvents
	}
	return ListPods
}

// withholdEvent returns the rights that were missing: for anything, and for what the summary can quote.
func (k *keys) withholdEvent(e *event.Event, has Rights) (missing, missingForSummary Rights) {
	stored, quoted, other := &e.Data, &clearance{has: has}, &clearance{has: has}
	shown := event.Data{
		Cluster: stored.Cluster, Summary: stored.Summary, Evidence: stored.Evidence, Truncated: stored.Truncated, Severity: stored.Severity,
		Job: other.job(stored.Job), CronJob: other.cronJob(stored.CronJob), Series: shownSeries(stored.Series),
	}
	if quoted.allows(messageNeeds(e) | ListKind) {
		shown.Reason, shown.Message = stored.Reason, stored.Message
	}
	if cause := other.cause(stored.Cause); quoted.allows(causeNeeds(stored.Cause) | ListKind) {
		shown.Cause = cause
	}
	if p := stored.Progress; p != nil && quoted.allows(progressNeeds(stored)) {
		shown.Progress = &event.Progress{Done: p.Done, Total: p.Total, Note: p.Note}
	}
	if quoted.allows(anomalyNeeds(stored.Anomaly)) {
		shown.Anomaly = stored.Anomaly
	}
	if stored.Result != "" && other.allows(ListPods) {
		shown.Result = stored.Result
	}
	if stored.Runbook != "" && other.allows(runbookNeeds(stored)) {
		shown.Runbook = stored.Runbook
	}
	id := e.ID
	if quoted.missing != 0 {
		shown.Summary = plainSummary(e, &shown)
		if shown.Job != nil && !e.Type.IsVerdict() { // these IDs name the Pod, or what holds it up
			id = k.mask(id)
		}
	}
	*e = event.Event{
		SpecVersion: e.SpecVersion, ID: id, Source: e.Source, Type: e.Type, Subject: e.Subject, Time: e.Time, DataContentType: e.DataContentType, Data: shown,
	}
	return quoted.missing | other.missing, quoted.missing
}

func (c *clearance) job(j *event.Job) *event.Job {
	if j == nil {
		return nil
	}
	shown := &event.Job{
		APIVersion: j.APIVersion, Kind: j.Kind, Namespace: j.Namespace, Name: j.Name, UID: j.UID, Run: j.Run, Child: j.Child, Labels: j.Labels, Owner: j.Owner, Outcome: j.Outcome,
		CreatedAt: j.CreatedAt, StartedAt: j.StartedAt, FinishedAt: j.FinishedAt, DurationSeconds: j.DurationSeconds,
		Completions: j.Completions, Active: j.Active, Succeeded: j.Succeeded, Failed: j.Failed,
	}
	if len(j.Annotations) > 0 && c.allows(ListKind) {
		shown.Annotations = j.Annotations
	}
	if j.Restarts > 0 && c.allows(ListPods) {
		shown.Restarts = j.Restarts
	}
	return shown
}

// cronJob always has what its Jobs say of it.
func (c *clearance) cronJob(j *event.CronJob) *event.CronJob {
	if j == nil {
		return nil
	}
	shown := &event.CronJob{
		APIVersion: j.APIVersion, Kind: j.Kind, Namespace: j.Namespace, Name: j.Name, UID: j.UID, ScheduledAt: j.ScheduledAt, Manual: j.Manual,
		ConsecutiveFailures: j.ConsecutiveFailures, RecoveredAfter: j.RecoveredAfter, Deleted: j.Deleted,
	}
	hasOwnFields := j.Schedule+j.TimeZone != "" || len(j.Labels) > 0 || j.SuccessWithinSeconds > 0
	if hasOwnFields && c.allows(ListCronJobs|ListSchedule) {
		shown.Schedule, shown.TimeZone, shown.Labels, shown.SuccessWithinSeconds = j.Schedule, j.TimeZone, j.Labels, j.SuccessWithinSeconds
	}
	return shown
}

func shownSeries(s *event.Series) *event.Series {
	if s == nil {
		return nil
	}
	return &event.Series{Kind: s.Kind, Name: s.Name, ConsecutiveFailures: s.ConsecutiveFailures, LastSuccessAt: s.LastSuccessAt, UsualDurationSeconds: s.UsualDurationSeconds}
}

// cause is for a caller that has what causeNeeds.
func (c *clearance) cause(s *event.Cause) *event.Cause {
	if s == nil {
		return nil
	}
	shown := &event.Cause{
		Reason: s.Reason, Pod: s.Pod, Container: s.Container, Init: s.Init, Node: s.Node, ExitCode: s.ExitCode, Signal: s.Signal, MemoryLimit: s.MemoryLimit,
		FailedIndexes: s.FailedIndexes, Sidecars: s.Sidecars, Message: s.Message, Hint: s.Hint, PodGone: s.PodGone,
	}
	if s.LogTail != "" && c.allows(GetLogs) {
		shown.LogTail = s.LogTail
	}
	return shown
}

var predicates = map[event.Type]string{
	event.JobSucceeded: "succeeded", event.JobFailed: "failed", event.JobAborted: "was deleted without finishing", event.JobLost: "was lost",
	event.JobProgress: "has made progress", event.JobRetrying: "is retrying", event.JobStuck: "is stuck", event.JobUnstuck: "is moving again",
	event.CronJobMissed: "missed a run", event.CronJobRecovered: "has recovered", event.CronJobStale: "has not succeeded in time",
	event.CronJobSuspended: "was suspended", event.CronJobResumed: "was resumed", event.CronJobDeleted: "was deleted",
}

// plainSummary is made only from what is shown.
func plainSummary(e *event.Event, shown *event.Data) string {
	const maxMessageBytes = 300
	predicate, isKnown := predicates[e.Type]
	if !isKnown {
		predicate = "had the event " + e.Type.Short()
	} else if e.Type == event.JobSucceeded && shown.Job != nil && shown.Job.Owner.IsRayJob() {
		predicate = "ended"
	}
	if shown.Job == nil {
		return shown.Noun() + " " + e.Subject + " " + predicate
	}
	summary := shown.Noun() + " " + e.Subject + " " + predicate
	if took := shown.Job.DurationSeconds; took != nil && e.Type.IsVerdict() {
		summary += fmt.Sprint(" after ", time.Duration(*took)*time.Second)
	}
	why := event.OneLine(shown.Message)
	isQuotable := why != "" && len(why) <= maxMessageBytes
	if e.Type == event.JobFailed && isQuotable {
		summary += ": " + why
	}
	return summary
}
