package tracker

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// cronJobFeed keeps up with CronJobs: when they are due, and the annotations that their Jobs do not inherit.
type cronJobFeed struct{ *feedHandler }

func (f *cronJobFeed) Listed(_ context.Context, pages feed.Pages[*batchv1.CronJob]) (string, error) {
	var listed []workload.CronJob
	version, err := feed.EachPage(pages,
		func(object *batchv1.CronJob) (workload.CronJob, bool) { return workload.FromCronJob(object), true },
		func(page []workload.CronJob) { listed = append(listed, page...) })
	if err != nil {
		return "", err
	}
	f.update(func() evaluator.Output {
		out := f.Evaluator.ObserveCronJobList(f.namespace, listed, time.Now())
		for _, cronJob := range listed {
			f.warnOfProblems(cronJob)
		}
		return out
	})
	return version, nil
}

func (f *cronJobFeed) Changed(change k8swatch.EventType, object *batchv1.CronJob) {
	if change == k8swatch.Bookmark {
		return
	}
	cronJob, now := workload.FromCronJob(object), time.Now()
	if change == k8swatch.Deleted {
		cronJob.GoneAt = now
	}
	f.update(func() evaluator.Output {
		defer f.warnOfProblems(cronJob)
		return f.Evaluator.ObserveCronJob(cronJob, now)
	})
}

// warnOfProblems needs the lock.
func (f *cronJobFeed) warnOfProblems(cronJob workload.CronJob) {
	invalid, problem := f.Evaluator.CronJobProblems(cronJob.Live.UID)
	for _, bad := range invalid {
		// The key is that of its runs' warnings, which would say the same.
		f.Warnings.Once(cronJob.Live.UID+bad.Problem+bad.Value, bad.Problem, "cronjob", cronJob.Namespace+"/"+cronJob.Name, "value", bad.Value)
	}
	if problem != "" {
		name := cronJob.Namespace + "/" + cronJob.Name
		f.Warnings.Once(name+cronJob.Schedule+problem, "no run of this CronJob can be missed, because of its schedule",
			"cronjob", name, "schedule", cronJob.Schedule, "problem", problem)
	}
}
