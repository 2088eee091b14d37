package tracker

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// cronJobFeed keeps up with CronJobs: when they are due, and the annotations that their Jobs do not inherit.
type cronJobFeed struct{ *feedHandler }

func (f *cronJobFeed) Listed(_ context.Context, pages feed.Pages[*batchv1.CronJob]) (string, error) {
	var listed []detect.CronJob
	version, err := feed.EachPage(pages,
		func(object *batchv1.CronJob) (detect.CronJob, bool) { return detect.TrimCronJob(object), true },
		func(page []detect.CronJob) { listed = append(listed, page...) })
	if err != nil {
		return "", err
	}
	f.Update(func(detector *detect.Detector) ([]event.Notice, bool) {
		notices, urgent := detector.CronJobs.Listed(f.namespace, listed, time.Now())
		for _, cronJob := range listed {
			f.warnOfProblems(cronJob)
		}
		return notices, urgent
	})
	return version, nil
}

func (f *cronJobFeed) Changed(change k8swatch.EventType, object *batchv1.CronJob) {
	if change == k8swatch.Bookmark {
		return
	}
	cronJob, now := detect.TrimCronJob(object), time.Now()
	if change == k8swatch.Deleted {
		cronJob.GoneAt = now
	}
	f.Update(func(detector *detect.Detector) ([]event.Notice, bool) {
		defer f.warnOfProblems(cronJob)
		return detector.CronJobs.Observe(cronJob, now)
	})
}

// warnOfProblems is called with the lock held.
func (f *cronJobFeed) warnOfProblems(cronJob detect.CronJob) {
	for _, bad := range f.Detector.CronJobs.AnnotationProblems(cronJob) {
		// The key is that of its runs' warnings, which would say the same.
		f.Warnings.Once(cronJob.UID()+bad.Problem+bad.Value, bad.Problem, "cronjob", cronJob.Namespace+"/"+cronJob.Name, "value", bad.Value)
	}
	if problem := f.Detector.CronJobs.ScheduleProblem(cronJob); problem != "" {
		name := cronJob.Namespace + "/" + cronJob.Name
		f.Warnings.Once(name+cronJob.Schedule+problem, "no run of this CronJob can be missed, because of its schedule",
			"cronjob", name, "schedule", cronJob.Schedule, "problem", problem)
	}
}
