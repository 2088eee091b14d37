package watcher

import (
	"context"
	"iter"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// cronJobFeed keeps up with CronJobs: when they are due, and the annotations that their Jobs do not inherit.
type cronJobFeed struct{ *follower }

func (f *cronJobFeed) Listed(_ context.Context, pages iter.Seq2[feed.Page[*batchv1.CronJob], error]) (string, error) {
	var listed []detect.CronJob
	version, err := eachPage(pages,
		func(object *batchv1.CronJob) (detect.CronJob, bool) { return detect.TrimCronJob(object), true },
		func(page []detect.CronJob) { listed = append(listed, page...) })
	if err != nil {
		return "", err
	}
	f.update(func(known *detect.Known) ([]detect.Notice, bool) {
		urgent := known.ListedCronJobs(f.namespace, listed, time.Now())
		for _, cronJob := range listed {
			f.warnOfBadSchedule(cronJob)
		}
		return nil, urgent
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
	f.update(func(known *detect.Known) ([]detect.Notice, bool) {
		defer f.warnOfBadSchedule(cronJob)
		return nil, known.ObserveCronJob(cronJob, now)
	})
}

// warnOfBadSchedule is called with the lock held.
func (f *cronJobFeed) warnOfBadSchedule(cronJob detect.CronJob) {
	if problem := f.known.ScheduleProblem(cronJob); problem != "" {
		name := cronJob.Namespace + "/" + cronJob.Name
		f.warnings.once(name+cronJob.Schedule+problem, "no run of this CronJob can be missed, because of its schedule",
			"cronjob", name, "schedule", cronJob.Schedule, "problem", problem)
	}
}

func (f *cronJobFeed) Health(err error) {
	f.doWithout(err, readCronJobs, "cannot read CronJobs, so their annotations have no effect, and missed runs go unreported")
}
