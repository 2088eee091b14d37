package audit

import (
	"cmp"
	"fmt"
	"math"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// deploy/policy/policy.yaml has the same label and the same bound.
const (
	exemptLabel = "jobherald/unbounded"
	maxRetries  = 100
)

const (
	defaultBackoffLimit = 6
	// suggestedRunTime is long, because a deadline that is too short kills good work.
	suggestedRunTime = 24 * time.Hour
	jobCount         = corev1.ResourceName("count/jobs.batch")
	nearQuotaShare   = 0.8
)

// checkJob judges a Job. pods is how many it has, or nil if that is not known.
func checkJob(job *batchv1.Job, pods *int, now time.Time) []Finding {
	// A CronJob prunes its runs, and answers for their bounds.
	if isRun(job) || isExempt(job.Labels) || job.DeletionTimestamp != nil {
		return nil
	}
	trimmed := workload.FromJob(job, nil)
	if trimmed.Ending == nil {
		return bounds(job, "job", &job.Spec, max(now.Sub(cmp.Or(trimmed.StartedAt, now)), 0), `{"spec":{%q:%d}}`)
	}
	// A JobSet counts only the children that exist, and would run this one again.
	if job.Spec.TTLSecondsAfterFinished != nil || workload.IsJobSetChild(trimmed) {
		return nil
	}
	found := about(job, "job", NoCleanup, fmt.Sprintf("it has %s, and has no ttlSecondsAfterFinished", trimmed.Ending.Outcome))
	found.Since, found.Pods = cmp.Or(trimmed.Ending.At, found.Since), pods
	if owner := metav1.GetControllerOfNoCopy(job); owner != nil {
		found.Hint = fmt.Sprintf("Its owner, %s, may delete it, or run it again if you do.", scrub.Name(owner.Kind+" "+owner.Name))
	} else if isDeployed(job) {
		found.Hint = "Argo CD, Flux or Helm has deployed it, and may run it again if you delete it."
	}
	return []Finding{found.fixedBy("delete")}
}

// checkCronJob judges the runs that a CronJob will make.
func checkCronJob(cronJob *batchv1.CronJob) []Finding {
	template := &cronJob.Spec.JobTemplate
	if isExempt(cronJob.Labels) || isExempt(template.Labels) || cronJob.DeletionTimestamp != nil {
		return nil
	}
	return bounds(cronJob, "cronjob", &template.Spec, 0, `{"spec":{"jobTemplate":{"spec":{%q:%d}}}}`)
}

func isRun(job *batchv1.Job) bool {
	owner := metav1.GetControllerOfNoCopy(job)
	return owner != nil && workload.IsCronJob(owner.APIVersion, owner.Kind)
}

// isDeployed goes by the same marks as deploy/policy/policy.yaml.
func isDeployed(job *batchv1.Job) bool {
	return cmp.Or(job.Annotations["argocd.argoproj.io/tracking-id"], job.Annotations["meta.helm.sh/release-name"],
		job.Labels["argocd.argoproj.io/instance"], job.Labels["kustomize.toolkit.fluxcd.io/name"]) != ""
}

func isExempt(labels map[string]string) bool { return labels[exemptLabel] == "true" }

// bounds takes patch as the format for one field of spec and its value.
func bounds(object metav1.Object, resource string, spec *batchv1.JobSpec, hasRun time.Duration, patch string) (found []Finding) {
	if spec.ActiveDeadlineSeconds == nil {
		// A deadline counts from the start, so the fix must not end a Job that has already run for long.
		seconds := int64((hasRun.Truncate(time.Hour) + suggestedRunTime).Seconds())
		found = append(found, about(object, resource, NoDeadline, "it has no activeDeadlineSeconds, so a run that hangs never ends").
			fixedByPatch(fmt.Sprintf(patch, "activeDeadlineSeconds", seconds)))
	}
	if field, retries := unboundedRetries(spec); field != "" {
		found = append(found, about(object, resource, UnboundedBackoff, fmt.Sprintf("its %s is %d, so a run that fails goes on retrying", field, retries)).
			fixedByPatch(fmt.Sprintf(patch, "backoffLimit", defaultBackoffLimit)))
	}
	return found
}

// unboundedRetries names the field that allows too many, if any. A CronJob's template lacks the defaults that its runs get.
func unboundedRetries(spec *batchv1.JobSpec) (field string, retries int32) {
	// backoffLimit counts over all Pods, so a large Job may have one retry for each completion.
	allowed := max(maxRetries, *cmp.Or(spec.Completions, new(int32)))
	if perIndex := spec.BackoffLimitPerIndex; perIndex != nil {
		if *perIndex > maxRetries && *cmp.Or(spec.BackoffLimit, new(int32(math.MaxInt32))) > allowed {
			return "backoffLimitPerIndex", *perIndex
		}
	} else if spec.BackoffLimit != nil && *spec.BackoffLimit > allowed {
		return "backoffLimit", *spec.BackoffLimit
	}
	return "", 0
}

// checkPod finds one that a Job made and no longer owns. If an owner is named but gone, the garbage collector sees to it.
func checkPod(pod *corev1.Pod) []Finding {
	jobUID := cmp.Or(pod.Labels[batchv1.ControllerUidLabel], pod.Labels["controller-uid"])
	jobName := cmp.Or(pod.Labels[batchv1.JobNameLabel], pod.Labels["job-name"])
	isOrphan := jobUID != "" && jobName != "" && len(pod.OwnerReferences) == 0
	if !isOrphan || pod.DeletionTimestamp != nil {
		return nil
	}
	message := fmt.Sprintf("it is %s, and Job %s, which made it, no longer owns it", scrub.Name(string(pod.Status.Phase)), jobName)
	return []Finding{about(pod, "pod", OrphanedPod, message).fixedBy("delete")}
}

// checkQuota finds one whose count of Jobs is nearly used up. A limit of 0 is meant to keep Jobs out.
func checkQuota(quota *corev1.ResourceQuota) []Finding {
	hard, used := quota.Spec.Hard[jobCount], quota.Status.Used[jobCount]
	if hard.Value() <= 0 || float64(used.Value()) < nearQuotaShare*float64(hard.Value()) {
		return nil
	}
	found := about(quota, "resourcequota", NearQuota, fmt.Sprintf("the namespace has %d of the %d Jobs that it may have", used.Value(), hard.Value()))
	found.Since, found.Hint = time.Time{}, "Finished Jobs count too, so deleting them also makes room."
	return []Finding{found.fixedByPatch(fmt.Sprintf(`{"spec":{"hard":{%q:"%d"}}}`, jobCount, 2*max(hard.Value(), used.Value())))}
}

// stuckFinding turns a job.stuck event into a finding. A Job's Pod template cannot be changed, so the one command that always ends it deletes it.
func stuckFinding(e event.Event) Finding {
	found := Finding{
		Kind: Stuck, Namespace: e.Data.Job.Namespace, Resource: "job", Name: e.Data.Job.Name,
		Since: e.Time, Reason: e.Data.Reason, Message: e.Data.Summary,
	}
	if e.Data.Cause != nil {
		found.Hint = e.Data.Cause.Hint
	}
	return found.fixedBy("delete")
}
