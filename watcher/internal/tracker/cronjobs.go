package tracker

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// cronJobFeed keeps up with CronJobs: when they are due, and the annotations that their Jobs do not inherit.
// It does the same for the schedules of a workload.
type cronJobFeed struct{ *feedHandler }

func (f *cronJobFeed) trim(object metav1.Object) (_ workload.CronJob, isWanted bool) {
	if cronJob, isCronJob := object.(*batchv1.CronJob); isCronJob {
		return workload.FromCronJob(cronJob), true
	}
	return workload.FromSchedule(object.(*unstructured.Unstructured), f.described), true
}

func (f *cronJobFeed) Health(err error) {
	f.healthOfKind(err, func() evaluator.Output { return f.Evaluator.ObserveCronJobList(f.watch, nil, time.Now()) })
}

func (f *cronJobFeed) Listed(_ context.Context, pages feed.Pages[metav1.Object]) (string, error) {
	var listed []workload.CronJob
	version, err := feed.EachPage(pages, f.trim, func(page []workload.CronJob) { listed = append(listed, page...) })
	if err != nil {
		return "", err
	}
	f.update(func() evaluator.Output {
		out := f.Evaluator.ObserveCronJobList(f.watch, listed, time.Now())
		for _, cronJob := range listed {
			f.warnOfProblems(cronJob)
		}
		return out
	})
	return version, nil
}

func (f *cronJobFeed) Changed(change k8swatch.EventType, object metav1.Object) {
	if change == k8swatch.Bookmark {
		return
	}
	cronJob, _ := f.trim(object)
	now := time.Now()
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
	f.warnOfFault(cronJob.Namespace, cronJob.Name, cronJob.Fault)
	invalid, problem := f.Evaluator.CronJobProblems(cronJob.Live.UID)
	for _, bad := range invalid {
		// The key is that of its runs' warnings, which would say the same.
		f.Warnings.Once(cronJob.Live.UID+bad.Problem+bad.Value, bad.Problem, "cronjob", cronJob.Namespace+"/"+cronJob.Name, "value", bad.Value)
	}
	if problem != "" {
		name := cronJob.Namespace + "/" + cronJob.Name
		f.Warnings.Once(name+cronJob.Schedule+problem, "no run of this "+string(cronJob.SeriesKind())+" can be missed, because of its schedule",
			"cronjob", name, "schedule", cronJob.Schedule, "problem", problem)
	}
}
