package detect

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/event"
)

// IgnoreAnnotation set to "true" keeps a Job out of all reports.
const IgnoreAnnotation = "jobherald/ignore"

// These bounds keep an event under 64 KiB even if JSON turns each byte of text into six.
const (
	maxNameBytes     = 253
	maxMessageBytes  = 2048
	maxMetadataBytes = 36 << 10 // labels and annotations together, as JSON
)

// Job is the little that the rules need of a Kubernetes Job.
type Job struct {
	UID         string            `json:"uid"`
	Namespace   string            `json:"namespace"`
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Generation  int64             `json:"generation,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Truncated   bool              `json:"truncated,omitempty"`
	Owner       *event.Owner      `json:"owner,omitempty"`
	// Ignore is the annotation as written on the Job or its Pod template.
	Ignore string `json:"ignore,omitempty"`

	CreatedAt time.Time `json:"createdAt"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	DeletedAt time.Time `json:"deletedAt,omitzero"`

	TTLSeconds  *int32 `json:"ttlSeconds,omitempty"`
	SpecSuspend bool   `json:"specSuspend,omitempty"`
	Completions *int32 `json:"completions,omitempty"`
	Active      int32  `json:"active,omitempty"`
	Succeeded   int32  `json:"succeeded,omitempty"`
	Failed      int32  `json:"failed,omitempty"`

	Suspended  bool      `json:"suspended,omitempty"`
	Suspension Condition `json:"suspension,omitzero"`
	// Ending is nil until Complete or Failed is True.
	Ending *Ending `json:"ending,omitempty"`
}

// Condition is when and why a Job's condition last changed.
type Condition struct {
	At      time.Time `json:"at,omitzero"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
}

// Ending is how a Job finished.
type Ending struct {
	Condition
	Outcome event.Outcome `json:"outcome"`
}

// Trim cuts a Job down. Of its annotations, only those in include are kept.
func Trim(in *batchv1.Job, include []string) Job {
	job := Job{
		UID: string(in.UID), Namespace: in.Namespace, Name: in.Name, Version: in.ResourceVersion, Generation: in.Generation,
		Ignore:    clip(cmp.Or(in.Annotations[IgnoreAnnotation], in.Spec.Template.Annotations[IgnoreAnnotation]), maxNameBytes),
		CreatedAt: timeOf(&in.CreationTimestamp), StartedAt: timeOf(in.Status.StartTime), DeletedAt: timeOf(in.DeletionTimestamp),
		TTLSeconds: in.Spec.TTLSecondsAfterFinished, SpecSuspend: in.Spec.Suspend != nil && *in.Spec.Suspend,
		Completions: in.Spec.Completions, Active: in.Status.Active, Succeeded: in.Status.Succeeded, Failed: in.Status.Failed,
	}
	if owner := metav1.GetControllerOfNoCopy(in); owner != nil {
		job.Owner = &event.Owner{
			APIVersion: job.clip(owner.APIVersion, maxNameBytes), Kind: job.clip(owner.Kind, maxNameBytes),
			Name: job.clip(owner.Name, maxNameBytes), UID: job.clip(string(owner.UID), maxNameBytes),
		}
	}
	budget := maxMetadataBytes
	job.Labels = job.pick(in.Labels, slices.Sorted(maps.Keys(in.Labels)), &budget)
	job.Annotations = job.pick(in.Annotations, include, &budget)
	job.readConditions(in.Status)
	return job
}

// readConditions passes over FailureTarget and SuccessCriteriaMet: Pods still run while they are set.
func (j *Job) readConditions(status batchv1.JobStatus) {
	for _, c := range status.Conditions {
		condition := Condition{timeOf(&c.LastTransitionTime), j.clip(c.Reason, maxNameBytes), j.clip(c.Message, maxMessageBytes)}
		switch isTrue := c.Status == corev1.ConditionTrue; {
		case c.Type == batchv1.JobSuspended:
			j.Suspended, j.Suspension = isTrue, condition
		case !isTrue || j.Ending != nil:
		case c.Type == batchv1.JobComplete:
			condition.At = cmp.Or(timeOf(status.CompletionTime), condition.At)
			j.Ending = &Ending{condition, event.OutcomeSucceeded}
		case c.Type == batchv1.JobFailed:
			j.Ending = &Ending{condition, event.OutcomeFailed}
		}
	}
}

// pick copies the listed keys that fit the budget.
func (j *Job) pick(from map[string]string, keys []string, budget *int) map[string]string {
	var picked map[string]string
	for _, key := range keys {
		value, present := from[key]
		if !present {
			continue
		}
		encoded, err := json.Marshal([2]string{key, value})
		if err != nil || len(encoded) > *budget {
			j.Truncated = true
			continue
		}
		if picked == nil {
			picked = map[string]string{}
		}
		picked[key] = value
		*budget -= len(encoded)
	}
	return picked
}

func (j *Job) clip(text string, limit int) string {
	j.Truncated = j.Truncated || len(text) > limit
	return clip(text, limit)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const ellipsis = "…"
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// timeOf treats a year that JSON cannot hold as absent: one such Job would block every commit.
func timeOf(t *metav1.Time) time.Time {
	if t.IsZero() || t.UTC().Year() < 0 || t.UTC().Year() > 9999 {
		return time.Time{}
	}
	return t.UTC()
}
