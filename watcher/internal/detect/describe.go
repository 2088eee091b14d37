package detect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const maxSummaryCauseBytes = 300

// describe makes the event for a finding.
func describe(cluster string, known Entry, found finding, now time.Time) event.Event {
	job := known.Job
	data := event.Data{
		Cluster: cluster, Reason: found.Reason, Message: found.Message, Evidence: found.evidence, Truncated: job.Truncated,
		Job: &event.Job{
			Namespace: job.Namespace, Name: job.Name, UID: job.UID,
			Labels: job.Labels, Annotations: job.Annotations, Owner: job.Owner,
			Outcome: event.OutcomeUnfinished, CreatedAt: job.CreatedAt, StartedAt: job.StartedAt,
			Completions: job.Completions, Active: job.Active, Succeeded: job.Succeeded, Failed: job.Failed,
		},
	}
	if ending := known.Verdict; ending != nil {
		data.Job.Outcome, data.Job.FinishedAt = ending.Outcome, ending.At.UTC().Truncate(time.Second)
		if !ending.At.IsZero() && !job.StartedAt.IsZero() {
			data.Job.DurationSeconds = new(int64(max(ending.At.Sub(job.StartedAt), 0) / time.Second))
		}
	}
	data.Summary = fmt.Sprintf("Job %s/%s %s", job.Namespace, job.Name, predicate(found, data.Job))
	return event.New(job.UID+"_"+found.key, found.eventType, cmp.Or(found.At, now), data)
}

func predicate(found finding, job *event.Job) string {
	var after, why, source string
	if job.DurationSeconds != nil {
		after = " after " + (time.Duration(*job.DurationSeconds) * time.Second).String()
	}
	if cause := strings.Fields(cmp.Or(found.Message, found.Reason)); len(cause) > 0 {
		why = ": " + clip(strings.Join(cause, " "), maxSummaryCauseBytes)
	}
	if found.evidence == event.EvidenceEvents {
		source = " (the Job is gone; this is from its Events)"
	}
	switch found.eventType {
	case event.JobStarted:
		return "started"
	case event.JobSucceeded:
		return "succeeded" + after + source
	case event.JobFailed:
		return "failed" + after + why + source
	case event.JobAborted:
		return "was deleted" + after + " without finishing"
	case event.JobLost:
		return "vanished while jobherald could not watch, and left no record of how it ended"
	default:
		return "was " + strings.TrimPrefix(found.eventType.Short(), "job.")
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
