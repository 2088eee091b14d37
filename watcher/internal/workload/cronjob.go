package detect

import (
	"cmp"
	"maps"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/config/schedule"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// CronJob is what the rules need of a Kubernetes CronJob.
type CronJob struct {
	state.CronJob
	// live is nil until this leader has seen the CronJob.
	live *liveCronJob
}

// UID is that of a CronJob from TrimCronJob.
func (c *CronJob) UID() string { return c.live.uid }

// effective is the annotations that a run would have.
func (c *CronJob) effective() annotations.Effective {
	if c.Template == nil {
		return annotations.Merge(c.Annotations, nil)
	}
	return annotations.Merge(c.Template.Annotations, nil)
}

// existedAt is its own creation, or else its deletion. CreatedAt may be that of an earlier CronJob of its name.
func (c *CronJob) existedAt() time.Time {
	if c.live == nil {
		return c.GoneAt
	}
	return c.live.createdAt
}

// liveCronJob is the part of a CronJob that need not be saved, because each leader starts with a list.
type liveCronJob struct {
	uid                    string
	createdAt, scheduledAt time.Time
	// activeJob names an active run that the concurrency policy lets keep the next from starting.
	activeJob        string
	policy           batchv1.ConcurrencyPolicy
	startingDeadline *int64
	schedule         schedule.Schedule
	scheduleProblem  string
}

// TrimCronJob cuts a CronJob down.
func TrimCronJob(in *batchv1.CronJob) CronJob {
	spec, template := &in.Spec, &in.Spec.JobTemplate
	labels := map[string]string{}
	maps.Copy(labels, in.Labels)
	maps.Copy(labels, template.Labels)
	cronJob := CronJob{
		CronJob: state.CronJob{
			Namespace: in.Namespace, Name: in.Name, Annotations: annotations.Read(in.Annotations), Generation: in.Generation,
			ScheduleSpec: state.ScheduleSpec{Schedule: clip.Bytes.Head(spec.Schedule, maxMessageBytes), Suspended: spec.Suspend != nil && *spec.Suspend || in.DeletionTimestamp != nil},
			GoneAt:       timeOf(in.DeletionTimestamp),
			Runs:         state.Runs{Results: state.Results{SucceededAt: timeOf(in.Status.LastSuccessfulTime)}},
			Template: &state.RunTemplate{
				Labels:      trimmer{new(state.Job)}.pickAll(labels, new(maxMetadataBytes)),
				Annotations: annotations.Read(template.Annotations, template.Spec.Template.Annotations, in.Annotations),
			},
		},
		live: &liveCronJob{
			uid: string(in.UID), policy: spec.ConcurrencyPolicy,
			createdAt: timeOf(&in.CreationTimestamp), scheduledAt: timeOf(in.Status.LastScheduleTime), startingDeadline: spec.StartingDeadlineSeconds,
		},
	}
	if spec.TimeZone != nil {
		cronJob.TimeZone = clip.Bytes.Head(*spec.TimeZone, maxNameBytes)
	}
	if spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(in.Status.Active) > 0 {
		cronJob.live.activeJob = clip.Bytes.Head(in.Status.Active[0].Name, maxNameBytes)
	}
	return cronJob
}

// parseSchedule returns the zero Schedule with a problem.
func parseSchedule(given state.ScheduleSpec, defaultZone string, now time.Time) (_ schedule.Schedule, problem string) {
	times, err := schedule.Parse(given.Schedule, cmp.Or(given.TimeZone, defaultZone))
	switch {
	case err != nil:
		return schedule.Schedule{}, "it cannot be parsed: " + err.Error()
	case times.Next(now, now).IsZero():
		return schedule.Schedule{}, "it never fires"
	}
	return times, ""
}
