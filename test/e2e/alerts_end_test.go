package e2e

import (
	"os"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAnAlertEndsWithItsCauseAndSaysWhy(t *testing.T) {
	p := newPaged(t)
	preview := p.NewNamespace("preview")
	p.WatchNamespaces(p.Namespace, preview)
	p.Must(p.Account.Grant(t.Context(), cluster.WatchRole, "")) // a Role would go with the namespace, at any moment
	ignored, renamed, hanging, retried := newIdleCronJob(p.Env, "ignored"), newIdleCronJob(p.Env, "renamed"), newIdleCronJob(p.Env, "hanging"), newIdleCronJob(p.Env, "retried")
	promised := p.NewCronJob(preview, "promised", batchv1.CronJobSpec{Schedule: "@yearly"})
	p.PatchCronJob(promised, `{"metadata":{"annotations":{"jobherald/success-within":"26h"}}}`)
	p.PatchCronJob(promised, `{"status":{"lastSuccessfulTime":"2020-01-01T00:00:00Z"}}`, "status")
	p.Start()
	p.Create(jobs.Foreign(p.Namespace, "ignored-1", jobs.RunOf(ignored)), jobs.FailedNow())
	p.Create(jobs.Foreign(p.Namespace, "renamed-1", jobs.RunOf(renamed)), jobs.FailedNow())
	ignoredRun := p.Create(jobs.Foreign(p.Namespace, "hanging-1", jobs.RunOf(hanging), neverStarts))
	deletedRun := p.Create(jobs.Foreign(p.Namespace, "retried-1", jobs.RunOf(retried), neverStarts))
	stuck, failed := p.Create(jobs.Foreign(p.Namespace, "stuck", neverStarts)), p.CreateForeign("failed", jobs.FailedNow())
	p.Create(jobs.Foreign(preview, "seed", neverStarts))
	p.Create(jobs.Foreign(preview, "smoke"), jobs.FailedNow())
	p.awaitOpen("CronJob/ignored", "CronJob/renamed", "CronJob/hanging", "CronJob/retried", "CronJob/promised", "Job/stuck", "Job/failed", "Job/seed", "Job/smoke")

	// These two end nothing. They come first, so that the ends below prove that they have been seen.
	p.Delete(failed)
	p.Delete(deletedRun)
	p.Delete(stuck)
	p.Update(ignoredRun, jobs.Annotated("jobherald/ignore", "true"))
	p.PatchCronJob(ignored, `{"metadata":{"annotations":{"jobherald/ignore":"true"}}}`)
	p.PatchCronJob(renamed, `{"metadata":{"annotations":{"jobherald/series":"other"}}}`)
	p.Must(p.Cluster.CoreV1().Namespaces().Delete(t.Context(), preview, metav1.DeleteOptions{}))
	for series, reason := range map[string]string{
		"stuck": event.EndedDeleted, "hanging": event.EndedIgnored, "ignored": event.EndedIgnored, "renamed": event.EndedSeriesChanged,
		"promised": event.EndedNamespaceDeleted, "smoke": event.EndedNamespaceDeleted,
	} {
		p.awaitEnd(series, reason)
	}
	p.awaitOpen("Job/failed", "CronJob/retried")

	p.Create(jobs.Foreign(p.Namespace, "retried-2", jobs.RunOf(retried)), jobs.SucceededNow())
	p.awaitOpen("Job/failed")
}

func TestMuteUntilHoldsAtOnceAndANewSinkIsToldWhatIsOpen(t *testing.T) {
	p := newPaged(t)
	muted := newIdleCronJob(p.Env, "muted")
	path := p.WriteConfig()
	d := p.LaunchWithConfig(path)
	p.Must(d.AwaitReady(t.Context()))
	p.Create(jobs.Foreign(p.Namespace, "muted-1", jobs.RunOf(muted)), jobs.FailedNow())
	p.CreateForeign("export", jobs.FailedNow())
	p.awaitOpen("CronJob/muted", "Job/export")

	until := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	p.PatchCronJob(muted, `{"metadata":{"annotations":{"jobherald/mute-until":"`+until+`"}}}`)
	p.Until("the mute", func() error {
		mark := p.alerts()["CronJob/muted"].Silenced
		return await.That(mark != nil && mark.By == event.ByAnnotation, "it is %+v", mark)
	})
	p.WantResult(p.ExecAsAdmin("silence", "list"), 0, p.Namespace+"/muted", until, event.ByAnnotation)
	p.WantResult(p.ExecAsAdmin("silence", "list", "-o", "json"), 0, `"kind": "CronJob"`, `"by": "jobherald/mute-until"`)

	late := addPagerDuty(p.Env, "late")
	p.Must(os.Rename(p.WriteConfig(), path))
	awaitIncidents(p.Env, late, "Job/export")
	p.AwaitMetric(d, "jobherald_queue_depth", 0)
	harness.WantEqual(p.Env, "the new sink's pages", len(late.Events()), 1)

	p.PatchCronJob(muted, `{"metadata":{"annotations":{"jobherald/mute-until":null}}}`)
	awaitIncidents(p.Env, late, "CronJob/muted", "Job/export")
	p.awaitRequests("Job/export", "trigger")
	p.Until("the list of silences", func() error {
		got := p.ExecAsAdmin("silence", "list")
		return await.That(got.Stdout == "There are no silences.\n", "it is %+v", got)
	})
}
