package detect

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

const (
	cronJobKind         = "CronJob"
	manualRunAnnotation = "cronjob.kubernetes.io/instantiate"
)

// These bounds keep an event without a cause under 64 KiB, even if JSON turns each byte of text into six.
const (
	maxNameBytes     = scrub.MaxNameBytes
	maxMessageBytes  = scrub.MaxMessageBytes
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
	// Wishes are those of the Job and its Pod template.
	*Wishes
	// Containers names the template's, so that injected ones can be told from them.
	Containers []string `json:"containers,omitempty"`
	// Foreign means that it may have no Pods here.
	Foreign bool `json:"foreign,omitempty"`
	// ScheduledAt and Manual are set for a CronJob's run.
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	Manual      bool      `json:"manual,omitempty"`

	CreatedAt time.Time `json:"createdAt"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	DeletedAt time.Time `json:"deletedAt,omitzero"`

	TTLSeconds  *int32 `json:"ttlSeconds,omitempty"`
	SpecSuspend bool   `json:"specSuspend,omitempty"`
	Completions *int32 `json:"completions,omitempty"`
	Active      int32  `json:"active,omitempty"`
	Succeeded   int32  `json:"succeeded,omitempty"`
	Failed      int32  `json:"failed,omitempty"`

	FailedIndexes string `json:"failedIndexes,omitempty"`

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
func Trim(in *batchv1.Job, include []string) *Job {
	job := &Job{
		UID: string(in.UID), Namespace: in.Namespace, Name: in.Name, Version: in.ResourceVersion, Generation: in.Generation,
		Wishes: readWishes(in.Annotations, in.Spec.Template.Annotations), Manual: in.Annotations[manualRunAnnotation] == "manual",
		Foreign:   IsForeign(in),
		CreatedAt: timeOf(&in.CreationTimestamp), StartedAt: timeOf(in.Status.StartTime), DeletedAt: timeOf(in.DeletionTimestamp),
		TTLSeconds: in.Spec.TTLSecondsAfterFinished, SpecSuspend: in.Spec.Suspend != nil && *in.Spec.Suspend,
		Completions: in.Spec.Completions, Active: in.Status.Active, Succeeded: in.Status.Succeeded, Failed: in.Status.Failed,
	}
	for i := range in.Spec.Template.Spec.Containers {
		job.Containers = append(job.Containers, in.Spec.Template.Spec.Containers[i].Name)
	}
	if in.Status.FailedIndexes != nil {
		job.FailedIndexes = job.clip(*in.Status.FailedIndexes, maxMessageBytes)
	}
	if text := in.Annotations[batchv1.CronJobScheduledTimestampAnnotation]; text != "" && !job.Manual {
		scheduled, _ := time.Parse(time.RFC3339, text)
		job.ScheduledAt = timeOf(&metav1.Time{Time: scheduled})
	}
	if owner := ownerOf(in); owner != nil {
		job.Owner = &event.Owner{
			APIVersion: job.clip(owner.APIVersion, maxNameBytes), Kind: job.clip(owner.Kind, maxNameBytes),
			Name: job.clip(owner.Name, maxNameBytes), UID: job.clip(string(owner.UID), maxNameBytes),
		}
	}
	budget := maxMetadataBytes
	job.Labels = job.pickAll(in.Labels, &budget)
	job.Annotations = job.pick(in.Annotations, include, &budget)
	job.readConditions(&in.Status)
	return job
}

// IsForeign reports whether another controller than Kubernetes's manages the Job.
func IsForeign(job *batchv1.Job) bool {
	return job.Spec.ManagedBy != nil && *job.Spec.ManagedBy != batchv1.JobControllerName
}

// IsCronJob tells Kubernetes's own CronJob from other owners, which may have the same kind in another group.
func IsCronJob(apiVersion, kind string) bool {
	return kind == cronJobKind && strings.HasPrefix(apiVersion, batchv1.GroupName+"/")
}

// ownerOf also takes a CronJob that is not marked as the controller, as older kubectls leave a manual run.
func ownerOf(in *batchv1.Job) *metav1.OwnerReference {
	if controller := metav1.GetControllerOfNoCopy(in); controller != nil || in.Annotations[manualRunAnnotation] == "" {
		return controller
	}
	if i := slices.IndexFunc(in.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == cronJobKind }); i >= 0 {
		return &in.OwnerReferences[i]
	}
	return nil
}

// isSameAs lets a version stand for all of a Job, unless one of the two was saved in format 1, which kept less.
func (j *Job) isSameAs(other *Job) bool {
	return j.Version == other.Version && len(j.Containers) == len(other.Containers)
}

func (j *Job) isPaused() bool { return j.Suspended || j.SpecSuspend }

// hasIndex reports whether a list such as "1,3-5" holds index.
func hasIndex(list, index string) bool {
	wanted, err := strconv.Atoi(index)
	if err != nil {
		return false
	}
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		if err == nil && first <= wanted && wanted <= last {
			return true
		}
	}
	return false
}

// readConditions passes over FailureTarget and SuccessCriteriaMet: Pods still run while they are set.
func (j *Job) readConditions(status *batchv1.JobStatus) {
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

// pickAll returns the map itself if it fits the budget, as it nearly always does.
func (j *Job) pickAll(from map[string]string, budget *int) map[string]string {
	size := 0
	for key, value := range from {
		size += pairSize(key, value)
	}
	if size == 0 || size > *budget {
		return j.pick(from, slices.Sorted(maps.Keys(from)), budget)
	}
	*budget -= size
	return from
}

func pairSize(key, value string) int { return encodedSize(key) + encodedSize(value) + len("[,]") }

// pick copies the listed keys that fit the budget.
func (j *Job) pick(from map[string]string, keys []string, budget *int) map[string]string {
	var picked map[string]string
	for _, key := range keys {
		value, present := from[key]
		if !present {
			continue
		}
		size := pairSize(key, value)
		if size > *budget {
			j.Truncated = true
			continue
		}
		if picked == nil {
			picked = map[string]string{}
		}
		picked[key] = value
		*budget -= size
	}
	return picked
}

// encodedSize is the length of text in JSON.
func encodedSize(text string) int {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			encoded, _ := json.Marshal(text)
			return len(encoded)
		}
	}
	return len(text) + len(`""`)
}

func (j *Job) clip(text string, limit int) string {
	j.Truncated = j.Truncated || len(text) > limit
	return scrub.Head(text, limit)
}

func timeOf(t *metav1.Time) time.Time { return diagnose.TimeOf(t) }
