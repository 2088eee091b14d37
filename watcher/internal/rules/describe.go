package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const maxEventBytes = 64 << 10

// Standing is how a run's series stands as of one finding. CronJob is nil for a Job that is no CronJob's run.
type Standing struct {
	Series  *event.Series
	CronJob *event.CronJob
}

// Describe makes the event for a finding.
func Describe(cluster string, found Finding, seen *Observation, standing Standing) event.Notice {
	job := seen.Job
	data := event.Data{
		Cluster: cluster, Reason: found.Reason, Message: found.Message, Evidence: found.evidence, Truncated: job.Truncated || found.result.Truncated,
		Job: &event.Job{
			APIVersion: event.JobAPIVersion, Kind: job.Noun(), Namespace: job.Namespace, Name: job.Name, UID: job.UID, Run: job.Round().Rerun, Child: job.Parent != nil,
			Labels: job.Labels.Map(), Annotations: job.IncludedAnnotations, Owner: job.Owner,
			Outcome: event.OutcomeUnfinished, CreatedAt: job.CreatedAt, StartedAt: job.StartedAt,
			Completions: job.Completions, Active: job.Active, Succeeded: job.Succeeded, Failed: job.Failed, Restarts: seen.Pods.Restarts,
		},
		CronJob: standing.CronJob, Series: standing.Series,
		Progress: found.progress, Severity: found.severity, Anomaly: found.anomaly, Result: found.result.Text, Runbook: seen.Annotations.RunbookURL(),
	}
	if job.Workload != nil {
		data.Job.APIVersion = job.Workload.APIVersion
	}
	if data.Job.Child {
		data.Severity = event.SeverityInfo
	}
	if ending := found.verdict; ending != nil {
		data.Job.Outcome, data.Job.FinishedAt = ending.Outcome, ending.At.UTC().Truncate(time.Second)
		if !ending.At.IsZero() && !job.StartedAt.IsZero() {
			data.Job.DurationSeconds = new(int64(max(ending.At.Sub(job.StartedAt), 0) / time.Second))
		}
	}
	data.Summary = job.Noun() + " " + job.Namespace + "/" + job.Name + " " + predicate(found, data.Job, workload.EndedByItself(job))
	if found.remark != "" {
		data.Summary += "; " + found.remark
	}
	e := event.New(job.RunUID()+"_"+found.key, found.Type, cmp.Or(found.At, seen.Now), data)
	if found.explanation != nil {
		e.Data.Cause = new(found.explanation.Cause)
	}
	if e.Data.Cause != nil || e.Data.Result != "" {
		shrinkToFit(&e)
	}
	return event.Notice{Event: e, Hints: seen.Annotations.Hints()}
}

func predicate(found Finding, job *event.Job, endedByItself bool) string {
	var after, source string
	if job.DurationSeconds != nil {
		after = " after " + (time.Duration(*job.DurationSeconds) * time.Second).String()
	}
	why := cmp.Or(found.Message, found.Reason)
	if found.explanation != nil {
		why = found.explanation.Sentence
	}
	if found.evidence == event.EvidenceEvents {
		source = " (the Job is gone; this is from its Events)"
	}
	switch found.Type {
	case event.JobStarted:
		return "started"
	case event.JobSucceeded:
		if found.onlySubmitted {
			return "ended" + after + source + "; it only submits the work, and the status of RayJob " + scrub.Name(job.Owner.Name) + " says how that went"
		}
		return "succeeded" + after + source
	case event.JobFailed:
		return "failed" + after + diagnose.Because(why) + source
	case event.JobAborted:
		if endedByItself {
			return "was stopped" + after + diagnose.Because(found.Message)
		}
		return "was deleted" + after + " without finishing" + diagnose.Because(why)
	case event.JobLost:
		if found.Reason == reasonUnclear {
			return "was deleted, and jobherald could not read how it ended, because of the expression " + why
		}
		return "vanished while jobherald could not watch, and left no record of how it ended" + diagnose.Because(why)
	case event.JobRetrying, event.JobStuck, event.JobOverdue:
		return "is " + strings.TrimPrefix(found.Type.Short(), "job.") + diagnose.Because(why)
	case event.JobUnstuck:
		return "is moving again"
	case event.JobProgress:
		return fmt.Sprintf("is at %d of %d%s", found.progress.Done, found.progress.Total, diagnose.Because(found.progress.Note))
	default:
		return "was " + strings.TrimPrefix(found.Type.Short(), "job.")
	}
}

// shrinkToFit cuts an event's free text until it is within the limit. The labels stay, because routing depends on them.
func shrinkToFit(e *event.Event) {
	const roomForTheRest, worstEscape = 16 << 10, 6
	data, cause := &e.Data, cmp.Or(e.Data.Cause, &event.Cause{})
	size := len(data.Message) + len(data.Result) + len(data.Runbook) + len(cause.Message) + len(cause.LogTail) + len(cause.FailedIndexes) + len(cause.Hint)
	for _, metadata := range [...]map[string]string{data.Job.Labels, data.Job.Annotations} {
		for key, value := range metadata {
			size += len(key) + len(value) + 1
		}
	}
	if worstEscape*size+roomForTheRest <= maxEventBytes {
		return
	}
	for limit := scrub.MaxMessageBytes; limit > 0; limit /= 2 {
		if body, _ := json.Marshal(e); len(body) <= maxEventBytes {
			return
		}
		data.Truncated, data.Message, cause.Hint = true, clip.Bytes.Head(data.Message, limit), clip.Bytes.Head(cause.Hint, limit)
		cause.Message, cause.LogTail = clip.Bytes.Head(cause.Message, limit), clip.Bytes.Tail(cause.LogTail, limit)
		cause.Sidecars = cause.Sidecars[:min(len(cause.Sidecars), limit)]
		data.Result = clip.Bytes.Head(data.Result, 2*limit)
	}
}
