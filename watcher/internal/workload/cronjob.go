package workload

import (
	"maps"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// CronJob is what the rules need of a Kubernetes CronJob.
type CronJob struct {
	state.CronJob
	Live LiveCronJob
}

// LiveCronJob is the part of a CronJob that need not be saved, because each leader starts with a list.
type LiveCronJob struct {
	UID                    string
	CreatedAt, ScheduledAt time.Time
	// ActiveJob names an active run that keeps the next from starting.
	ActiveJob string
	// Forbids and Replaces say what the concurrency policy does about a run that lasts until the next is due.
	Forbids, Replaces       bool
	StartingDeadlineSeconds *int64
	// MaySkip means that a run which does not start is no miss.
	MaySkip bool
}

// FromCronJob cuts a CronJob down.
func FromCronJob(in *batchv1.CronJob) CronJob {
	spec, template := &in.Spec, &in.Spec.JobTemplate
	cronJob := cronJobFromMetadata(in, template.Labels, annotations.Read(template.Annotations, template.Spec.Template.Annotations, in.Annotations))
	cronJob.Schedule, cronJob.Suspended = clip.Bytes.Head(spec.Schedule, scrub.MaxMessageBytes), cronJob.Suspended || spec.Suspend != nil && *spec.Suspend
	cronJob.SucceededAt, cronJob.Live.ScheduledAt = diagnose.TimeOf(in.Status.LastSuccessfulTime), diagnose.TimeOf(in.Status.LastScheduleTime)
	cronJob.Live.Forbids, cronJob.Live.Replaces = spec.ConcurrencyPolicy == batchv1.ForbidConcurrent, spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent
	cronJob.Live.StartingDeadlineSeconds = spec.StartingDeadlineSeconds
	if spec.TimeZone != nil {
		cronJob.TimeZone = clip.Bytes.Head(*spec.TimeZone, scrub.MaxNameBytes)
	}
	if cronJob.Live.Forbids && len(in.Status.Active) > 0 {
		cronJob.Live.ActiveJob = clip.Bytes.Head(in.Status.Active[0].Name, scrub.MaxNameBytes)
	}
	return cronJob
}

// cronJobFromMetadata takes what schedules of all kinds have. The labels and annotations are those that it gives its runs.
func cronJobFromMetadata(in metav1.Object, labels map[string]string, ofRuns *state.Annotations) CronJob {
	return CronJob{
		CronJob: state.CronJob{
			Namespace: in.GetNamespace(), Name: in.GetName(), Annotations: annotations.Read(in.GetAnnotations()), Generation: in.GetGeneration(),
			ScheduleSpec: state.ScheduleSpec{Suspended: in.GetDeletionTimestamp() != nil}, GoneAt: diagnose.TimeOf(in.GetDeletionTimestamp()),
			Template: &state.RunTemplate{Labels: runLabels(in.GetLabels(), labels), Annotations: ofRuns},
		},
		Live: LiveCronJob{UID: string(in.GetUID()), CreatedAt: diagnose.TimeOf(new(in.GetCreationTimestamp()))},
	}
}

// runLabels are a schedule's own, and over them those that it gives its runs.
func runLabels(own, given map[string]string) state.Labels {
	labels := map[string]string{}
	maps.Copy(labels, own)
	maps.Copy(labels, given)
	return trimmer{new(state.Job)}.pickLabels(labels, new(maxMetadataBytes))
}

// OwnerByName returns the CronJob that a Job is named after, without its UID, and when that run was due.
// The names of runs end in the scheduled time, in minutes. The owner is nil for any other name.
func OwnerByName(job *state.Job) (owner *event.Owner, scheduledAt time.Time) {
	const longestDelay = 366 * 24 * time.Hour
	cut := strings.LastIndexByte(job.Name, '-')
	minutes, err := strconv.ParseInt(job.Name[cut+1:], 10, 32)
	scheduledAt = time.Unix(60*minutes, 0).UTC()
	if err != nil || job.CreatedAt.Sub(scheduledAt).Abs() > longestDelay {
		return nil, time.Time{}
	}
	return &event.Owner{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: cronJobKind, Name: job.Name[:max(cut, 0)]}, scheduledAt
}
