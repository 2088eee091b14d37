package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestRunsThatTheRealControllerReplacesMakeTheirCronJobStale(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	cronJob := e.NewCronJob(e.Namespace, "never-finishes", batchv1.CronJobSpec{Schedule: "@every 2s", ConcurrencyPolicy: batchv1.ReplaceConcurrent})
	harness.WantEqual(e, "why it is stale", e.AwaitCronJobEvent(cronJob, event.CronJobStale).Data.Reason, "Replaced")
	harness.WantEqual(e, "why a run was aborted", e.AwaitCronJobEvent(cronJob, event.JobAborted).Data.Reason, "Replaced")
	e.AwaitMetric(d, "jobherald_cronjob_stale", 1)
	e.PatchCronJob(cronJob, `{"spec":{"suspend":true}}`)
	e.AwaitCronJobEvent(cronJob, event.CronJobSuspended)
}

func TestAPromiseOutlastsTheLeaderAndTheCronJob(t *testing.T) {
	e := harness.New(t)
	create := func(name string) *batchv1.CronJob {
		cronJob, err := e.Cluster.BatchV1().CronJobs(e.Namespace).Create(e.Context(), &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"jobherald/success-within": "26h"}},
			Spec:       batchv1.CronJobSpec{Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{Spec: jobs.Real("", "", "0").Spec}},
		}, metav1.CreateOptions{})
		e.Must(err)
		return cronJob
	}
	succeededAgo := func(cronJob *batchv1.CronJob, ago time.Duration) {
		e.PatchCronJob(cronJob, fmt.Sprintf(`{"status":{"lastSuccessfulTime":%q}}`, time.Now().Add(-ago).UTC().Format(time.RFC3339)), "status")
	}
	backup, healthy, typo := create("backup"), create("healthy"), create("typo")
	succeededAgo(backup, 27*time.Hour)
	succeededAgo(healthy, 25*time.Hour)
	e.PatchCronJob(backup, `{"spec":{"suspend":true}}`)
	e.PatchCronJob(typo, `{"metadata":{"annotations":{"jobherald/success-within":"daily"}}}`)
	d := e.Start()
	harness.WantEqual(e, "why it is stale", e.AwaitCronJobEvent(backup, event.CronJobStale).Data.Reason, "Suspended")
	e.AwaitLog(d, "jobherald/success-within must be a duration")
	want := harness.EventsByJob{"backup": "stale"}
	e.Expect(d, want)
	e.Must(d.Terminate())

	e.Must(e.Cluster.BatchV1().CronJobs(e.Namespace).Delete(e.Context(), "backup", metav1.DeleteOptions{}))
	d = e.Start()
	want["backup"] = "stale deleted"
	e.Expect(d, want)
	harness.WantEqual(e, "how many are stale", e.Metric(d, "jobherald_cronjob_stale"), 1)

	again := create("backup")
	e.AwaitMetricThat(d, `jobherald_cronjob_last_success_timestamp_seconds{cronjob="backup"`, func(at float64) bool { return at > 0 })
	e.Create(jobs.Real(e.Namespace, "by-hand", "0", jobs.Annotated("cronjob.kubernetes.io/instantiate", "manual"), jobs.RunOf(again)))
	want["backup"], want["by-hand"] = "stale deleted recovered", "started succeeded"
	e.Expect(d, want)
	harness.WantEqual(e, "how many are stale", e.Metric(d, "jobherald_cronjob_stale"), 0)
}

func TestANamedSeriesOutlastsTheLeader(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	inSeries := jobs.Annotated("jobherald/series", "etl")
	e.Create(jobs.Real(e.Namespace, "monday", "1", inSeries))
	want := harness.EventsByJob{"monday": "started failed"}
	e.Expect(d, want)
	e.Must(d.Terminate())

	d = e.Start()
	tuesday := e.Create(jobs.Real(e.Namespace, "tuesday", "1", inSeries))
	want["tuesday"] = "started failed"
	e.Expect(d, want)
	harness.WantEqual(e, "the series", *e.VerdictOf(tuesday).Data.Series, event.Series{Kind: event.SeriesNamed, Name: "etl", ConsecutiveFailures: 2})
	harness.WantEqual(e, "the streak's metric", e.Metric(d, "jobherald_series_consecutive_failures"), 2)
}

func TestAJobThatNoQueueAdmitsIsStuck(t *testing.T) {
	e := harness.New(t)
	e.AddWatchSettings("startWithin: 1s")
	e.Start()
	job := e.Create(jobs.Real(e.Namespace, "queued", "0", func(job *batchv1.Job) {
		job.Spec.Suspend, job.Labels = new(true), map[string]string{"kueue.x-k8s.io/queue-name": "gpu-qeue"}
	}))
	e.AwaitEvents(e.Hook, harness.EventsByJob{"queued": "suspended stuck"})
	for _, got := range e.Hook.Events() {
		if got.Type == event.JobStuck {
			harness.WantEqual(e, "a mention of the queue", strings.Contains(got.Data.Summary, "gpu-qeue"), true)
		}
	}
	e.Update(job, func(job *batchv1.Job) { job.Spec.Suspend = new(false) })
	e.AwaitEvents(e.Hook, harness.EventsByJob{"queued": "suspended stuck resumed started unstuck succeeded"})
	harness.WantEqual(e, "the last events", strings.HasSuffix(harness.GroupByJob(e.Hook.Events())["queued"], "started unstuck succeeded"), true)
}
