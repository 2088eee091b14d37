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

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	cronJobKind         = "CronJob"
	manualRunAnnotation = "cronjob.kubernetes.io/instantiate"
	helmHookAnnotation  = "helm.sh/hook"
	argoHookAnnotation  = "argocd.argoproj.io/hook"
)

// These bounds keep an event without a cause under 64 KiB, even if JSON turns each byte of text into six.
const (
	maxNameBytes     = scrub.MaxNameBytes
	maxMessageBytes  = scrub.MaxMessageBytes
	maxMetadataBytes = 36 << 10 // labels and annotations together, as JSON
)

// trimmer fills in a Job within the size limits, and marks it Truncated if something does not fit.
type trimmer struct{ *state.Job }

// Trim cuts a Job down. Of its annotations, only those in include are kept.
func Trim(in *batchv1.Job, include []string) *state.Job {
	job := trimmer{&state.Job{
		UID: string(in.UID), Namespace: in.Namespace, Name: in.Name, Version: in.ResourceVersion, Generation: in.Generation,
		Template: &state.Template{
			Annotations: annotations.Read(in.Annotations, in.Spec.Template.Annotations), TTLSeconds: in.Spec.TTLSecondsAfterFinished, Completions: in.Spec.Completions,
		},
		Manual: in.Annotations[manualRunAnnotation] == "manual", Foreign: IsForeign(in), SpecSuspend: in.Spec.Suspend != nil && *in.Spec.Suspend,
		CreatedAt: timeOf(&in.CreationTimestamp), StartedAt: timeOf(in.Status.StartTime), DeletedAt: timeOf(in.DeletionTimestamp),
		Active: in.Status.Active, Succeeded: in.Status.Succeeded, Failed: in.Status.Failed,
	}}
	job.readSpec(&in.Spec)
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
	job.IncludedAnnotations = job.pick(in.Annotations, include, &budget)
	job.GenerateName, job.Hook = job.clip(in.GenerateName, maxNameBytes), in.Annotations[helmHookAnnotation] != "" || in.Annotations[argoHookAnnotation] != ""
	job.readConditions(&in.Status)
	if !job.DeletedAt.IsZero() {
		return endedAsDecided(job.Job)
	}
	return job.Job
}

// unsetBackoffLimit is shared, and stands in where the API server has not filled in its default.
var unsetBackoffLimit = new(int32(defaultBackoffLimit))

// readSpec takes what tells a stuck Job from one that works, or will soon fail by itself.
func (j trimmer) readSpec(spec *batchv1.JobSpec) {
	pod := &spec.Template.Spec
	j.BackoffLimit, j.BackoffLimitPerIndex = cmp.Or(spec.BackoffLimit, unsetBackoffLimit), spec.BackoffLimitPerIndex
	isIndexed := spec.CompletionMode != nil && *spec.CompletionMode == batchv1.IndexedCompletion
	j.RunsAllIndexes = isIndexed && spec.Completions != nil && spec.Parallelism != nil && *spec.Completions > 1 && *spec.Parallelism >= *spec.Completions

	// The Job controller counts restarts in place only if the Pod's own policy is OnFailure.
	restartsUncounted := false
	for i := range pod.Containers {
		c := &pod.Containers[i]
		j.Containers, restartsUncounted = append(j.Containers, c.Name), restartsUncounted || c.RestartPolicy != nil
	}
	for i := range pod.InitContainers {
		c := &pod.InitContainers[i]
		restarts := len(c.RestartPolicyRules) > 0 || c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyOnFailure
		j.InitContainers, restartsUncounted = append(j.InitContainers, c.Name), restartsUncounted || restarts
	}
	hasIgnoreRule := spec.PodFailurePolicy != nil && slices.ContainsFunc(spec.PodFailurePolicy.Rules, func(rule batchv1.PodFailurePolicyRule) bool {
		return rule.Action == batchv1.PodFailurePolicyActionIgnore
	})
	j.IgnoresSomeFailures = hasIgnoreRule || restartsUncounted && pod.RestartPolicy == corev1.RestartPolicyNever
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

// isSameVersion lets a version stand for all of a Job, unless one of the two was saved in an earlier format, which kept less.
func isSameVersion(j, other *state.Job) bool {
	return j.Version == other.Version && j.IsOutdated() == other.IsOutdated()
}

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

// readConditions does not take FailureTarget and SuccessCriteriaMet for the end: Pods still run while they are set.
func (j trimmer) readConditions(status *batchv1.JobStatus) {
	for _, c := range status.Conditions {
		condition := state.Condition{At: timeOf(&c.LastTransitionTime), Reason: j.clip(c.Reason, maxNameBytes), Message: j.clip(c.Message, maxMessageBytes)}
		switch isTrue := c.Status == corev1.ConditionTrue; {
		case c.Type == batchv1.JobSuspended:
			j.Suspended, j.Suspension = isTrue, new(condition)
		case !isTrue || j.Ending != nil:
		case c.Type == batchv1.JobFailureTarget:
			j.Decided = &state.Ending{Condition: condition, Outcome: event.OutcomeFailed}
		case c.Type == batchv1.JobSuccessCriteriaMet:
			j.Decided = &state.Ending{Condition: condition, Outcome: event.OutcomeSucceeded}
		case c.Type == batchv1.JobComplete:
			condition.At = cmp.Or(timeOf(status.CompletionTime), condition.At)
			j.Ending = &state.Ending{Condition: condition, Outcome: event.OutcomeSucceeded}
		case c.Type == batchv1.JobFailed:
			j.Ending = &state.Ending{Condition: condition, Outcome: event.OutcomeFailed}
		}
	}
}

// pickAll returns the map itself if it fits the budget, as it nearly always does.
func (j trimmer) pickAll(from map[string]string, budget *int) map[string]string {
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
func (j trimmer) pick(from map[string]string, keys []string, budget *int) map[string]string {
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

func (j trimmer) clip(text string, limit int) string {
	j.Truncated = j.Truncated || len(text) > limit
	return clip.Bytes.Head(text, limit)
}

func timeOf(t *metav1.Time) time.Time { return diagnose.TimeOf(t) }
