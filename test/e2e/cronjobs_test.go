package e2e

import (
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func (e *env) newCronJob(namespace, name string, spec batchv1.CronJobSpec) *batchv1.CronJob {
	e.Helper()
	spec.JobTemplate.Spec = jobs.Real("", "", cluster.Runs).Spec
	cronJob, err := e.cluster.BatchV1().CronJobs(namespace).Create(e.ctx,
		&batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	e.must(err)
	return cronJob
}

// awaitAbout returns the first event of a type about a CronJob or its runs.
func (e *env) awaitAbout(cronJob *batchv1.CronJob, eventType event.Type) (found event.Event) {
	e.Helper()
	e.until(eventType.Short()+" of "+cronJob.Name, func() error {
		events := e.hook.Events()
		at := slices.IndexFunc(events, func(got event.Event) bool {
			return got.Type == eventType && got.Data.CronJob != nil && got.Data.CronJob.UID == string(cronJob.UID)
		})
		if at >= 0 {
			found = events[at]
		}
		return await.That(at >= 0, "got %v", storiesOf(events))
	})
	return found
}

func TestRunsThatTheRealControllerDoesNotStartAreMissedWithTheirReason(t *testing.T) {
	e := newEnv(t)
	full := e.newNamespace("full")
	quota := corev1.ResourceList{"count/jobs.batch": resource.MustParse("0")}
	_, err := e.cluster.CoreV1().ResourceQuotas(full).Create(e.ctx,
		&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "none"}, Spec: corev1.ResourceQuotaSpec{Hard: quota}}, metav1.CreateOptions{})
	e.must(err)
	e.watchNamespaces(e.namespace, full)
	e.watchWith("missedAfter: 15s")
	d := e.start()

	blocked := e.newCronJob(e.namespace, "blocked", batchv1.CronJobSpec{Schedule: "@every 2s", ConcurrencyPolicy: batchv1.ForbidConcurrent})
	late := e.newCronJob(e.namespace, "late", batchv1.CronJobSpec{Schedule: "@every 2s", StartingDeadlineSeconds: new(int64(0))})
	refused := e.newCronJob(full, "refused", batchv1.CronJobSpec{Schedule: "@every 2s"})
	e.newCronJob(e.namespace, "paused", batchv1.CronJobSpec{Schedule: "@every 1s", Suspend: new(true)})
	e.newCronJob(e.namespace, "never", batchv1.CronJobSpec{Schedule: "0 0 31 2 *"})
	for cronJob, reason := range map[*batchv1.CronJob]string{blocked: "Forbid", late: "StartingDeadline", refused: "JobCreation"} {
		wantEqual(e, "the reason for "+cronJob.Name, e.awaitAbout(cronJob, event.CronJobMissed).Data.Reason, reason)
	}
	wantEqual(e, "a mention of the quota", strings.Contains(e.awaitAbout(refused, event.CronJobMissed).Data.Summary, "quota"), true)
	wantEqual(e, "the warnings about schedules", len(d.Logged("because of its schedule")), 1)

	run := e.awaitAbout(blocked, event.JobStarted).Data
	wantEqual(e, "a run's scheduled time is absent", run.CronJob.ScheduledAt.IsZero(), false)
	e.endPod(e.get(jobs.Real(e.namespace, run.Job.Name, "")), 0)
	e.awaitAbout(blocked, event.CronJobRecovered)
	told := storiesOf(e.hook.Events())
	wantEqual(e, "what was said of the others", strings.Join([]string{told["late"], told["refused"], told["paused"], told["never"]}, ","), "missed,missed,,")
}

func TestAStreakSurvivesTheLeaderAndItsMetricsGoWithTheCronJob(t *testing.T) {
	e := newEnv(t)
	d := e.start()
	cronJob := e.newCronJob(e.namespace, "report", batchv1.CronJobSpec{
		Schedule: "@yearly", Suspend: new(true), FailedJobsHistoryLimit: new(int32(0)), SuccessfulJobsHistoryLimit: new(int32(0)),
	})
	manual := func(name, exitCode string) *batchv1.Job {
		return e.create(jobs.Real(e.namespace, name, exitCode, jobs.Annotated("cronjob.kubernetes.io/instantiate", "manual"), jobs.RunOf(cronJob)))
	}
	const streak, lastSuccess = "jobherald_cronjob_consecutive_failures", "jobherald_cronjob_last_success_timestamp_seconds"
	manual("first", "1")
	want := stories{"first": "started failed deleted"}
	e.expect(d, want)
	e.must(d.Terminate())

	d = e.start()
	second := manual("second", "1")
	want["second"] = "started failed deleted"
	e.expect(d, want)
	wantEqual(e, "the streak", e.verdictOf(second).Data.CronJob.ConsecutiveFailures, 2)
	wantEqual(e, "the streak's metric", e.metric(d, streak+`{cronjob="report",namespace="`+e.namespace), 2)

	third := manual("third", "0")
	want["third"], want["report"] = "started succeeded deleted", "recovered"
	e.expect(d, want)
	wantEqual(e, "the streak's metric", e.metric(d, streak), 0)
	wantEqual(e, "the last success", int64(e.metric(d, lastSuccess)), e.verdictOf(third).Time.Unix())

	e.must(e.cluster.BatchV1().CronJobs(e.namespace).Delete(e.ctx, "report", metav1.DeleteOptions{}))
	e.until("the series to go", func() error {
		text, err := d.Get(e.ctx, "/metrics")
		return await.That(err == nil && !strings.Contains(text, "jobherald_cronjob_"), "they are there (%v)", err)
	})
}
