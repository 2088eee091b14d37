// Package workload cuts a Kubernetes object down to the neutral record that the rules read, so that they know no API type.
// It reads Jobs, CronJobs, the Events that say how a Job ended, and any other kind by its description.
// It does no I/O and reads no clock.
package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// FromJob cuts a Job down. Of its annotations, only those in include are kept.
func FromJob(in *batchv1.Job, include []string) *state.Job {
	job := fromMetadata(in, include)
	job.Annotations, job.TTLSeconds, job.Completions = annotations.Read(in.Annotations, in.Spec.Template.Annotations), in.Spec.TTLSecondsAfterFinished, in.Spec.Completions
	job.Manual, job.Foreign, job.SpecSuspend = in.Annotations[manualRunAnnotation] == "manual", IsForeign(in), in.Spec.Suspend != nil && *in.Spec.Suspend
	job.StartedAt, job.Active, job.Succeeded, job.Failed = diagnose.TimeOf(in.Status.StartTime), in.Status.Active, in.Status.Succeeded, in.Status.Failed
	job.readSpec(&in.Spec)
	if in.Status.FailedIndexes != nil {
		job.FailedIndexes = job.clip(*in.Status.FailedIndexes, scrub.MaxMessageBytes)
	}
	if text := in.Annotations[batchv1.CronJobScheduledTimestampAnnotation]; text != "" && !job.Manual {
		scheduled, _ := time.Parse(time.RFC3339, text)
		job.ScheduledAt = diagnose.TimeOf(&metav1.Time{Time: scheduled})
	}
	job.readConditions(&in.Status)
	if !job.DeletedAt.IsZero() {
		return EndedAsDecided(job.Job)
	}
	return job.Job
}

// fromMetadata takes what objects of all kinds have.
func fromMetadata(in metav1.Object, include []string) trimmer {
	job := trimmer{&state.Job{
		UID: string(in.GetUID()), Namespace: in.GetNamespace(), Name: in.GetName(), Version: in.GetResourceVersion(), Generation: in.GetGeneration(),
		CreatedAt: diagnose.TimeOf(new(in.GetCreationTimestamp())), DeletedAt: diagnose.TimeOf(in.GetDeletionTimestamp()),
	}}
	if owner := ownerOf(in); owner != nil {
		job.Owner = &event.Owner{
			APIVersion: job.clip(owner.APIVersion, scrub.MaxNameBytes), Kind: job.clip(owner.Kind, scrub.MaxNameBytes),
			Name: job.clip(owner.Name, scrub.MaxNameBytes), UID: job.clip(string(owner.UID), scrub.MaxNameBytes),
		}
	}
	budget, all := maxMetadataBytes, in.GetAnnotations()
	job.Labels = job.pickLabels(in.GetLabels(), &budget)
	job.IncludedAnnotations = job.pick(all, include, &budget)
	job.GenerateName, job.Hook = job.clip(in.GetGenerateName(), scrub.MaxNameBytes), all[helmHookAnnotation] != "" || all[argoHookAnnotation] != ""
	return job
}

// DefaultBackoffLimit is what the API server gives a Job that sets none.
const DefaultBackoffLimit int32 = 6

var unsetBackoffLimit = new(DefaultBackoffLimit)

// readSpec takes what tells a stuck Job from one that works, or will soon fail by itself.
func (j trimmer) readSpec(spec *batchv1.JobSpec) {
	pod := &spec.Template.Spec
	j.BackoffLimit, j.BackoffLimitPerIndex = cmp.Or(spec.BackoffLimit, unsetBackoffLimit), spec.BackoffLimitPerIndex
	isIndexed := spec.CompletionMode != nil && *spec.CompletionMode == batchv1.IndexedCompletion
	completions, parallelism := *cmp.Or(spec.Completions, new(int32)), *cmp.Or(spec.Parallelism, new(int32))
	j.RunsAllIndexes = isIndexed && completions > 1 && parallelism >= completions

	// The Job controller counts restarts in place only if the Pod's own policy is OnFailure.
	restartsUncounted := false
	for i := range pod.Containers {
		c := &pod.Containers[i]
		j.Containers, restartsUncounted = append(j.Containers, c.Name), restartsUncounted || c.RestartPolicy != nil
	}
	for i := range pod.InitContainers {
		c := &pod.InitContainers[i]
		restartsOnFailure := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyOnFailure
		restarts := restartsOnFailure || len(c.RestartPolicyRules) > 0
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
func ownerOf(in metav1.Object) *metav1.OwnerReference {
	if controller := metav1.GetControllerOfNoCopy(in); controller != nil || in.GetAnnotations()[manualRunAnnotation] == "" {
		return controller
	}
	owners := in.GetOwnerReferences()
	if i := slices.IndexFunc(owners, func(o metav1.OwnerReference) bool { return o.Kind == cronJobKind }); i >= 0 {
		return &owners[i]
	}
	return nil
}

// ScheduleOf returns the CronJob or the other schedule that a run claims, or nil.
func ScheduleOf(job *state.Job) *event.Owner {
	switch {
	case job.Parent != nil:
		return nil
	case job.Workload != nil:
		return job.Workload.Schedule
	case job.Owner != nil && IsCronJob(job.Owner.APIVersion, job.Owner.Kind):
		return job.Owner
	}
	return nil
}

// readConditions does not take FailureTarget and SuccessCriteriaMet for the end: Pods still run while they are set.
func (j trimmer) readConditions(status *batchv1.JobStatus) {
	for _, c := range status.Conditions {
		condition := state.Condition{At: diagnose.TimeOf(&c.LastTransitionTime), Reason: j.clip(c.Reason, scrub.MaxNameBytes), Message: j.clip(c.Message, scrub.MaxMessageBytes)}
		switch isTrue := c.Status == corev1.ConditionTrue; {
		case c.Type == batchv1.JobSuspended:
			j.Suspended, j.Suspension = isTrue, new(condition)
		case !isTrue || j.Ending != nil:
		case c.Type == batchv1.JobFailureTarget:
			j.Decided = &state.Ending{Condition: condition, Outcome: event.OutcomeFailed}
		case c.Type == batchv1.JobSuccessCriteriaMet:
			j.Decided = &state.Ending{Condition: condition, Outcome: event.OutcomeSucceeded}
		case c.Type == batchv1.JobComplete:
			condition.At = cmp.Or(diagnose.TimeOf(status.CompletionTime), condition.At)
			j.Ending = &state.Ending{Condition: condition, Outcome: event.OutcomeSucceeded}
		case c.Type == batchv1.JobFailed:
			j.Ending = &state.Ending{Condition: condition, Outcome: event.OutcomeFailed}
		}
	}
}

// Continuing gives a Job what only its earlier record has: StandsAlone, Parent, and its start time until it is marked as suspended.
// Kueue clears that time first, in a write of its own.
func Continuing(job, before *state.Job) *state.Job {
	if job.Workload != nil && job != before {
		return continuingWorkload(job, before)
	}
	hasLostStart := job.StartedAt.IsZero() && !before.StartedAt.IsZero() && !job.Suspended && !before.Suspended
	if !hasLostStart && job.StandsAlone == before.StandsAlone && job.Parent == before.Parent {
		return job
	}
	kept := *job
	kept.StandsAlone, kept.Parent = before.StandsAlone, before.Parent
	if hasLostStart {
		kept.StartedAt = before.StartedAt
	}
	return &kept
}

// HasIndex reports whether a list of completion indexes, such as "1,3-5", holds index.
func HasIndex(list, index string) bool {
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
