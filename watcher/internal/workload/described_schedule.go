package workload

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/config/schedule"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// FromSchedule cuts the schedule of a described kind down to what a CronJob gives.
func FromSchedule(in *unstructured.Unstructured, described *config.Workload) CronJob {
	r, s := &reading{object: in}, described.Schedule
	template := read(r, "schedule.template", s.Template)
	cronJob := cronJobFromMetadata(in, template.Labels, annotations.Read(template.Annotations, in.GetAnnotations()))
	cronJob.ScheduleKind = state.ScheduleKind{APIVersion: described.APIVersion, Kind: s.Kind, RunKind: described.Type().String()}
	cronJob.Schedule = clip.Bytes.Head(strings.Join(read(r, "schedule.cron", s.Cron), schedule.Separator), scrub.MaxMessageBytes)
	cronJob.TimeZone = scrub.Name(read(r, "schedule.timeZone", s.TimeZone))
	cronJob.Suspended = read(r, "schedule.suspended", s.Suspended) || cronJob.Suspended
	cronJob.Live.ScheduledAt = readTime(r, "schedule.lastRunAt", s.LastRunAt)
	// What could not be read proves no miss.
	cronJob.Live.MaySkip = read(r, "schedule.conditional", s.Conditional) || r.fault != ""
	cronJob.Fault = r.fault
	return cronJob
}
