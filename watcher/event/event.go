// Package event holds the types that jobherald puts on the wire: one CloudEvent 1.0
// in structured JSON. It needs only the standard library, so that receivers can import it.
package event

import "time"

// ContentType is the media type of an encoded Event.
const ContentType = "application/cloudevents+json"

// Event says that one thing happened to one Job.
type Event struct {
	SpecVersion string `json:"specversion"`
	// ID is opaque, and the same from every replica and on every redelivery.
	ID     string `json:"id"`
	Source string `json:"source"`
	Type   Type   `json:"type"`
	// Subject is the Job's "namespace/name".
	Subject string `json:"subject,omitempty"`
	// Time is when it happened, not when it was noticed.
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            Data      `json:"data"`
}

// New wraps data in its CloudEvents envelope.
func New(id string, eventType Type, at time.Time, data Data) Event {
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
	}
	return e
}

// Data is an event's payload.
type Data struct {
	Cluster string `json:"cluster"`
	// Summary is one sentence for a person. Its wording may change between releases.
	Summary string `json:"summary"`
	// Reason and Message come from the Job condition behind the event.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Evidence is set when a verdict was not read from the Job itself.
	Evidence Evidence `json:"evidence,omitempty"`
	// Truncated is set when text, labels or annotations were cut to keep the event small.
	Truncated bool `json:"truncated,omitempty"`
	// Job is nil only in a CheckTest event.
	Job *Job `json:"job,omitempty"`
}

// Job describes the Job as it was when the event happened.
type Job struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	UID       string            `json:"uid"`
	Labels    map[string]string `json:"labels,omitempty"`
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

// Evidence names the source of a verdict.
type Evidence string

// EvidenceEvents marks a verdict read from the Job controller's Events, after the Job was gone.
const EvidenceEvents Evidence = "events"
