package e2e

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

const ignore = "jobherald/ignore"

func TestAFirstStartReportsNoHistory(t *testing.T) {
	e := harness.New(t)
	old := e.CreateForeign("old", jobs.FailedNow())
	underWay := e.CreateForeign("under-way", jobs.StartedNow())
	d := e.Start()
	e.Update(old, jobs.Labelled("touched", "yes"))
	e.Expect(d, harness.EventsByJob{})

	e.SetStatus(underWay, jobs.SucceededNow())
	e.Delete(old)
	e.Expect(d, harness.EventsByJob{"under-way": "succeeded", "old": "deleted"})
}

func TestListedNamespacesNeedNoClusterWideRequestAndJobsAreOnlyRead(t *testing.T) {
	e := harness.New(t)
	second, unlisted := e.NewNamespace("second"), e.NewNamespace("unlisted")
	e.WatchNamespaces(e.Namespace, second)
	proxy := e.ThroughProxy(nil)
	d := e.Start()
	e.Create(jobs.Foreign(unlisted, "unlisted"), jobs.FailedNow())
	e.Create(jobs.Foreign(second, "second"), jobs.FailedNow())
	e.Expect(d, harness.EventsByJob{"second": "started failed"})
	e.Must(d.Terminate())

	for _, request := range proxy.Matching(func(request string) bool {
		isDiscovery := request == "GET /apis" // which needs no right
		return !isDiscovery && !strings.Contains(request, "/namespaces/") || harness.IsWrite(request) && !strings.Contains(request, e.Account.Namespace)
	}) {
		e.Errorf("the daemon asked for %s", request)
	}
}

func TestNamespacesAreAddedAndRemovedBetweenRuns(t *testing.T) {
	e := harness.New(t)
	removed, added := e.NewNamespace("removed"), e.NewNamespace("added")
	e.WatchNamespaces(e.Namespace, removed)
	d := e.Start()
	left := e.Create(jobs.Foreign(removed, "left-behind"), jobs.StartedNow())
	want := harness.EventsByJob{"left-behind": "started"}
	e.Expect(d, want)
	e.Must(d.Terminate())

	e.Create(jobs.Foreign(added, "history"), jobs.FailedNow())
	underWay := e.Create(jobs.Foreign(added, "under-way"), jobs.StartedNow())
	e.CreateForeign("in-the-gap", jobs.FailedNow())
	e.WatchNamespaces(e.Namespace, added)
	d = e.Start()
	e.SetStatus(underWay, jobs.SucceededNow())
	want["under-way"], want["in-the-gap"] = "succeeded", "started failed"
	e.AwaitDelivered(d, added)
	e.Expect(d, want)
	e.Must(d.Terminate())

	// The removed namespace was forgotten, so it comes back as a new one.
	e.Delete(left)
	e.WatchNamespaces(e.Namespace, removed)
	d = e.Start()
	e.AwaitDelivered(d, removed)
	e.Expect(d, want)
}

func TestSelector(t *testing.T) {
	e := harness.New(t)
	e.Watch = "{namespaces: [" + e.Namespace + "], selector: team=billing}"
	d := e.Start()
	billing := jobs.Labelled("team", "billing")
	e.CreateForeign("unselected", jobs.FailedNow())
	leaves := e.Create(jobs.Foreign(e.Namespace, "leaves", billing), jobs.StartedNow())
	e.Update(leaves, jobs.Labelled("team", "data"))
	joins := e.CreateForeign("joins", jobs.StartedNow())
	e.Update(joins, billing)
	e.SetStatus(joins, jobs.FailedNow())
	e.Update(e.CreateForeign("joins-too-late", jobs.FailedNow()), billing)
	e.Expect(d, harness.EventsByJob{"leaves": "started", "joins": "failed"}, billing)
}

func TestIgnoreAnnotation(t *testing.T) {
	e := harness.New(t)
	cronJobs := e.Cluster.BatchV1().CronJobs(e.Namespace)
	cronJob, err := cronJobs.Create(e.Context(), &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: "quiet", Annotations: map[string]string{ignore: "true"}},
		Spec: batchv1.CronJobSpec{
			Schedule: "@yearly", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: jobs.Real("", "", "0").Spec},
		},
	}, metav1.CreateOptions{})
	e.Must(err)
	owned := jobs.RunOf(cronJob)
	d := e.Start()

	e.Create(jobs.Foreign(e.Namespace, "on-job", jobs.Annotated(ignore, "true")), jobs.FailedNow())
	e.Create(jobs.Foreign(e.Namespace, "on-template", func(job *batchv1.Job) { job.Spec.Template.Annotations[ignore] = "true" }), jobs.FailedNow())
	onCronJob := e.Create(jobs.Foreign(e.Namespace, "on-cronjob", owned), jobs.SucceededNow())
	e.Create(jobs.Foreign(e.Namespace, "overridden", owned, jobs.Annotated(ignore, "false")), jobs.FailedNow())
	e.Create(jobs.Foreign(e.Namespace, "bad-value", jobs.Annotated(ignore, "maybe")), jobs.StartedNow(), jobs.FailedNow())
	e.Must(cronJobs.Delete(e.Context(), cronJob.Name, metav1.DeleteOptions{}))
	e.AwaitGone(onCronJob)

	e.Expect(d, harness.EventsByJob{"overridden": "started failed deleted", "bad-value": "started failed"})
	harness.WantEqual(e, "the number of warnings", len(d.Logged(ignore)), 1)
}

func TestMissingRightsOnOneNamespaceOrOnCronJobsCostNoOtherVerdict(t *testing.T) {
	e := harness.New(t)
	closed, err := e.Cluster.NewNamespace(e.Context(), "closed")
	e.Must(err)
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, e.Namespace, "cronjobs"))
	e.WatchNamespaces(closed, e.Namespace)
	d := e.Start()
	e.CreateForeign("open", jobs.FailedNow())
	e.Expect(d, harness.EventsByJob{"open": "started failed"})
	harness.WantEqual(e, "the number of warnings about CronJobs", len(d.Logged("cannot read CronJobs")), 1)
	if line := e.AwaitLog(d, "cannot watch Jobs"); !strings.Contains(line.Err, "bind a Role in namespace "+closed) {
		e.Errorf("the log does not give the fix: %s", line.Err)
	}

	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, closed))
	e.AwaitLog(d, "watching Jobs again")
	e.AwaitDelivered(d, closed)
}
