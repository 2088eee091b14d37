// Package jobs makes Jobs for tests: ones that the real Job controller runs, and
// foreign ones, whose status a test writes itself.
package jobs

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
)

// Option changes a Job before it is created.
type Option func(*batchv1.Job)

// Real returns a Job without retries, whose Pods end as exitCodes says; see [cluster.ExitCodes].
func Real(namespace, name, exitCodes string, options ...Option) *batchv1.Job {
	job := &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{cluster.ExitCodes: exitCodes}},
				Spec: corev1.PodSpec{
					RestartPolicy: corev1.RestartPolicyNever,
					Containers:    []corev1.Container{{Name: "main", Image: "never-pulled"}},
				},
			},
		},
	}
	for _, option := range options {
		option(job)
	}
	return job
}

// Foreign returns a Job that the Job controller leaves alone.
func Foreign(namespace, name string, options ...Option) *batchv1.Job {
	job := Real(namespace, name, cluster.Runs, options...)
	cluster.Disown(job)
	return job
}

// TTLZero has the Job deleted the moment it ends.
func TTLZero(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(0)) }

// RunOf makes the Job one of the CronJob's runs.
func RunOf(cronJob *batchv1.CronJob) Option {
	return func(job *batchv1.Job) {
		job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
	}
}

// Beside adds a container.
func Beside(name string) Option {
	return func(job *batchv1.Job) {
		pod := &job.Spec.Template.Spec
		pod.Containers = append(pod.Containers, corev1.Container{Name: name, Image: "never-pulled"})
	}
}

// MemoryLimit limits the first container.
func MemoryLimit(limit string) Option {
	return func(job *batchv1.Job) {
		job.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(limit)}
	}
}

// Labelled adds a label.
func Labelled(key, value string) Option {
	return func(job *batchv1.Job) { metav1.SetMetaDataLabel(&job.ObjectMeta, key, value) }
}

// Annotated adds an annotation.
func Annotated(key, value string) Option {
	return func(job *batchv1.Job) { metav1.SetMetaDataAnnotation(&job.ObjectMeta, key, value) }
}

// Started gives the status a start time, if it has none.
func Started(at time.Time) Option {
	return func(job *batchv1.Job) {
		if job.Status.StartTime == nil {
			job.Status.StartTime = &metav1.Time{Time: at}
		}
	}
}

// Succeeded gives the status that the API server demands of a complete Job.
func Succeeded(at time.Time) Option {
	return func(job *batchv1.Job) {
		end(job, at, batchv1.JobReasonCompletionsReached, "", batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
		job.Status.Succeeded, job.Status.CompletionTime = 1, &metav1.Time{Time: at}
	}
}

// Failed gives the status that the API server demands of a failed Job.
func Failed(at time.Time, message string) Option {
	return func(job *batchv1.Job) {
		end(job, at, batchv1.JobReasonBackoffLimitExceeded, message, batchv1.JobFailureTarget, batchv1.JobFailed)
		job.Status.Failed = 1
	}
}

// StartedNow is Started at the present time.
func StartedNow() Option { return Started(time.Now()) }

// SucceededNow is Succeeded at the present time.
func SucceededNow() Option { return Succeeded(time.Now()) }

// FailedNow is Failed at the present time.
func FailedNow() Option { return Failed(time.Now(), "it failed") }

// end leaves the interim condition out before 1.31, as the Job controller did.
func end(job *batchv1.Job, at time.Time, reason, message string, interim, terminal batchv1.JobConditionType) {
	Started(at)(job)
	types := []batchv1.JobConditionType{interim, terminal}
	if binaries.KubernetesBefore("1.31") {
		types = types[1:]
	}
	for _, conditionType := range types {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: conditionType, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Time{Time: at}, Reason: reason, Message: message,
		})
	}
}
