package sim

import (
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// JobChange edits a Job.
type JobChange func(*batchv1.Job)

// OverLimit is the reason of a Job that has run out of tries.
const OverLimit = batchv1.JobReasonBackoffLimitExceeded

// SendJob changes the Job, and shows it as its watch would.
func (l *Leader) SendJob(kind watch.EventType, job *batchv1.Job, changes ...JobChange) {
	All(changes...)(job)
	job.ResourceVersion, l.Jobs[job.UID] = l.NextVersion(), job
	if kind == watch.Deleted {
		delete(l.Jobs, job.UID)
	}
	l.Collect(l.ObserveJob("", kind, workload.FromJob(job, nil), l.Now))
}

// ListedJobs is what a list would show.
func (l *Leader) ListedJobs() (jobs []*state.Job) {
	for _, uid := range slices.Sorted(maps.Keys(l.Jobs)) {
		jobs = append(jobs, workload.FromJob(l.Jobs[uid], nil))
	}
	return jobs
}

// Start creates a Job, and passes over its job.started.
func (l *Leader) Start(name string, changes ...JobChange) *batchv1.Job {
	job := NewJob(name, func(job *batchv1.Job) {
		job.CreationTimestamp, job.Status.StartTime = l.Stamp(), new(l.Stamp())
		job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}}
	})
	l.SendJob(watch.Added, job, changes...)
	l.Notices = slices.DeleteFunc(l.Notices, func(n event.Notice) bool { return n.ID == name+"_started" })
	return job
}

// SetCondition makes a condition true, as of now.
func (l *Leader) SetCondition(kind batchv1.JobConditionType) JobChange {
	return Condition(kind, corev1.ConditionTrue, int(l.Now.Sub(Epoch)/time.Second))
}

// FailJob ends the Job as failed.
func (l *Leader) FailJob(job *batchv1.Job, reason string) {
	l.SendJob(watch.Modified, job, l.SetCondition(batchv1.JobFailed), func(job *batchv1.Job) {
		job.Status.Conditions[len(job.Status.Conditions)-1].Reason = reason
		job.Status.Failed++
	})
}

// Suspend suspends or resumes the Job, as Kubernetes does from 1.36.
func (l *Leader) Suspend(job *batchv1.Job, status corev1.ConditionStatus) {
	l.SendJob(watch.Modified, job, SuspendedAt(int(l.Now.Sub(Epoch)/time.Second), status), func(job *batchv1.Job) {
		job.Status.StartTime = nil
		if status == corev1.ConditionFalse {
			job.Status.StartTime = new(l.Stamp())
		}
	})
}

// Annotated sets a jobherald/ annotation on the Job.
func Annotated(key, value string) JobChange {
	return func(job *batchv1.Job) { metav1.SetMetaDataAnnotation(&job.ObjectMeta, "jobherald/"+key, value) }
}

// SucceedWith ends the Job as complete, with this many Pods that have succeeded.
func (l *Leader) SucceedWith(job *batchv1.Job, pods int32) {
	l.SendJob(watch.Modified, job, l.SetCondition(batchv1.JobComplete), func(job *batchv1.Job) { job.Status.Succeeded = pods })
}

// Named gives a Job a name that others have had, and no Pods to wait for.
func Named(name string) JobChange {
	return func(job *batchv1.Job) { job.Name, job.Spec.ManagedBy = name, new("example.com/test") }
}

// StartJob is Start, with a name that no other Job has.
func (l *Leader) StartJob(changes ...JobChange) *batchv1.Job {
	return l.Start("job-"+l.NextVersion(), changes...)
}

// Succeed ends the Job as complete.
func (l *Leader) Succeed(job *batchv1.Job) {
	l.SendJob(watch.Modified, job, l.SetCondition(batchv1.JobComplete))
}

// All joins changes into one.
func All(changes ...JobChange) JobChange {
	return func(job *batchv1.Job) {
		for _, apply := range changes {
			apply(job)
		}
	}
}

// StartedAt sets the start time, in seconds after Epoch.
func StartedAt(seconds int) JobChange {
	return func(job *batchv1.Job) { job.Status.StartTime = At(seconds) }
}

// CreatedAt sets the creation time, in seconds after Epoch.
func CreatedAt(seconds int) JobChange {
	return func(job *batchv1.Job) { job.CreationTimestamp = *At(seconds) }
}

// DeletedAt sets the deletion time, in seconds after Epoch.
func DeletedAt(seconds int) JobChange {
	return func(job *batchv1.Job) { job.DeletionTimestamp = At(seconds) }
}

// Condition sets one of the Job's conditions, as of this many seconds after Epoch.
func Condition(kind batchv1.JobConditionType, status corev1.ConditionStatus, seconds int) JobChange {
	return func(job *batchv1.Job) {
		set := batchv1.JobCondition{Type: kind, Status: status, LastTransitionTime: *At(seconds)}
		for i, old := range job.Status.Conditions {
			if old.Type == kind {
				job.Status.Conditions[i] = set
				return
			}
		}
		job.Status.Conditions = append(job.Status.Conditions, set)
	}
}

// CompleteAt ends the Job as complete.
func CompleteAt(seconds int) JobChange {
	return Condition(batchv1.JobComplete, corev1.ConditionTrue, seconds)
}

// FailedAt ends the Job as failed.
func FailedAt(seconds int) JobChange {
	return Condition(batchv1.JobFailed, corev1.ConditionTrue, seconds)
}

// SuspendedAt flips spec.suspend and the condition Suspended.
func SuspendedAt(seconds int, status corev1.ConditionStatus) JobChange {
	return All(Condition(batchv1.JobSuspended, status, seconds), func(job *batchv1.Job) {
		job.Generation++
		job.Spec.Suspend = new(status == corev1.ConditionTrue)
	})
}

// NewJob makes a Job whose UID is its name, and shows it to no one.
func NewJob(uid string, changes ...JobChange) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: uid, UID: types.UID(uid), Generation: 1, CreationTimestamp: *At(0)}}
	All(changes...)(job)
	return job
}
