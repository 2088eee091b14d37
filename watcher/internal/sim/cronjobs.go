package sim

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// CronJobChange edits a CronJob.
type CronJobChange func(*batchv1.CronJob)

// NewCronJob creates one, whose UID is its name.
func (l *Leader) NewCronJob(name, schedule string, changes ...CronJobChange) *batchv1.CronJob {
	cronJob := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), CreationTimestamp: l.Stamp()},
		Spec:       batchv1.CronJobSpec{Schedule: schedule},
	}
	l.CronJobs = append(l.CronJobs, cronJob)
	l.Edit(cronJob, changes...)
	return cronJob
}

// Edit changes a CronJob's spec or annotations.
func (l *Leader) Edit(cronJob *batchv1.CronJob, changes ...CronJobChange) {
	for _, apply := range changes {
		apply(cronJob)
	}
	cronJob.Generation++
	l.SendCronJob(workload.FromCronJob(cronJob))
}

// SendCronJob shows a CronJob as it is.
func (l *Leader) SendCronJob(cronJob workload.CronJob) {
	l.Collect(l.ObserveCronJob(cronJob, l.Now))
}

// DeleteCronJob shows that a CronJob has gone.
func (l *Leader) DeleteCronJob(cronJob *batchv1.CronJob) {
	l.CronJobs = slices.DeleteFunc(l.CronJobs, func(c *batchv1.CronJob) bool { return c == cronJob })
	gone := workload.FromCronJob(cronJob)
	gone.GoneAt = l.Now
	l.SendCronJob(gone)
}

// Fire does what the CronJob controller does when a run is due now.
func (l *Leader) Fire(cronJob *batchv1.CronJob) {
	cronJob.Status.LastScheduleTime = new(l.Stamp())
	l.SendCronJob(workload.FromCronJob(cronJob))
}

// RunOf makes the Job a run of the CronJob, with this annotation of the controller's or kubectl's.
func RunOf(cronJob *batchv1.CronJob, key, value string) JobChange {
	return func(job *batchv1.Job) {
		job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
		job.Spec.ManagedBy, job.Annotations = new("example.com/test"), map[string]string{key: value}
	}
}

// StartRun starts the run that is due now.
func (l *Leader) StartRun(cronJob *batchv1.CronJob) *batchv1.Job {
	return l.Start("run-"+l.NextVersion(), RunOf(cronJob, batchv1.CronJobScheduledTimestampAnnotation, l.Now.In(time.FixedZone("", 3600)).Format(time.RFC3339)))
}

// Suspended sets the CronJob's spec.suspend.
func Suspended(on bool) CronJobChange { return func(c *batchv1.CronJob) { c.Spec.Suspend = &on } }

// WithAnnotation sets a jobherald/ annotation on the CronJob.
func WithAnnotation(key, value string) CronJobChange {
	return func(c *batchv1.CronJob) { metav1.SetMetaDataAnnotation(&c.ObjectMeta, "jobherald/"+key, value) }
}
