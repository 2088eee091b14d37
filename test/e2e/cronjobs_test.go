package e2e

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestRunsThatTheRealControllerDoesNotStartAreMissedWithTheirReason(t *testing.T) {
	e := harness.New(t)
	full := e.NewNamespace("full")
	quota := corev1.ResourceList{"count/jobs.batch": resource.MustParse("0")}
	_, err := e.Cluster.CoreV1().ResourceQuotas(full).Create(e.Context(),
		&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "none"}, Spec: corev1.ResourceQuotaSpec{Hard: quota}}, metav1.CreateOptions{})
	e.Must(err)
	e.WatchNamespaces(e.Namespace, full)
	e.AddWatchSettings("missedAfter: 15s")
	d := e.Start()

	blocked := e.NewCronJob(e.Namespace, "blocked", batchv1.CronJobSpec{Schedule: "@every 2s", ConcurrencyPolicy: batchv1.ForbidConcurrent})
	late := e.NewCronJob(e.Namespace, "late", batchv1.CronJobSpec{Schedule: "@every 2s", StartingDeadlineSeconds: new(int64(0))})
	refused := e.NewCronJob(full, "refused", batchv1.CronJobSpec{Schedule: "@every 2s"})
	e.NewCronJob(e.Namespace, "paused", batchv1.CronJobSpec{Schedule: "@every 1s", Suspend: new(true)})
	e.NewCronJob(e.Namespace, "never", batchv1.CronJobSpec{Schedule: "0 0 31 2 *"})
	for cronJob, reason := range map[*batchv1.CronJob]string{blocked: "Forbid", late: "StartingDeadline", refused: "JobCreation"} {
		harness.WantEqual(e, "the reason for "+cronJob.Name, e.AwaitCronJobEvent(cronJob, event.CronJobMissed).Data.Reason, reason)
	}
	harness.WantEqual(e, "a mention of the quota", strings.Contains(e.AwaitCronJobEvent(refused, event.CronJobMissed).Data.Summary, "quota"), true)
	harness.WantEqual(e, "the warnings about schedules", len(d.Logged("because of its schedule")), 1)

	run := e.AwaitCronJobEvent(blocked, event.JobStarted).Data
	harness.WantEqual(e, "a run's scheduled time is absent", run.CronJob.ScheduledAt.IsZero(), false)
	e.EndPod(e.Get(jobs.Real(e.Namespace, run.Job.Name, "")), 0)
	e.AwaitCronJobEvent(blocked, event.JobSucceeded)
	e.AwaitDelivered(d, e.Namespace)
	byJob := harness.GroupByJob(e.Hook.Events())
	harness.WantEqual(e, "a recovery by the run that was in the way", strings.Contains(byJob["blocked"], "recovered"), false)
	harness.WantEqual(e, "what was said of the others", strings.Join([]string{byJob["late"], byJob["refused"], byJob["paused"], byJob["never"]}, ","), "missed,missed,,")
}

func TestAStreakSurvivesTheLeaderAndItsMetricsGoWithTheCronJob(t *testing.T) {
	e := harness.New(t)
	d := e.Start()
	cronJob := e.NewCronJob(e.Namespace, "report", batchv1.CronJobSpec{
		Schedule: "@yearly", Suspend: new(true), FailedJobsHistoryLimit: new(int32(0)), SuccessfulJobsHistoryLimit: new(int32(0)),
	})
	manual := func(name, exitCode string) *batchv1.Job {
		return e.Create(jobs.Real(e.Namespace, name, exitCode, jobs.Annotated("cronjob.kubernetes.io/instantiate", "manual"), jobs.RunOf(cronJob)))
	}
	const streak, lastSuccess = "jobherald_cronjob_consecutive_failures", "jobherald_cronjob_last_success_timestamp_seconds"
	manual("first", "1")
	want := harness.EventsByJob{"first": "started failed deleted"}
	e.Expect(d, want)
	e.Must(d.Terminate())

	d = e.Start()
	second := manual("second", "1")
	want["second"] = "started failed deleted"
	e.Expect(d, want)
	harness.WantEqual(e, "the streak", e.VerdictOf(second).Data.CronJob.ConsecutiveFailures, 2)
	harness.WantEqual(e, "the streak's metric", e.Metric(d, streak+`{cronjob="report",namespace="`+e.Namespace), 2)

	third := manual("third", "0")
	want["third"], want["report"] = "started succeeded deleted", "recovered"
	e.Expect(d, want)
	harness.WantEqual(e, "the streak's metric", e.Metric(d, streak), 0)
	harness.WantEqual(e, "the last success", int64(e.Metric(d, lastSuccess)), e.VerdictOf(third).Time.Unix())

	e.Must(e.Cluster.BatchV1().CronJobs(e.Namespace).Delete(e.Context(), "report", metav1.DeleteOptions{}))
	e.Until("the series to go", func() error {
		text, err := d.Get(e.Context(), "/metrics")
		return await.That(err == nil && !strings.Contains(text, "jobherald_cronjob_"), "they are there (%v)", err)
	})
}
